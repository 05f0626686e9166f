"""The benchmark: zescore's overhead beside that of other tracers. See doc/user/performance.md."""
