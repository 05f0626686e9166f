// A library that needs nothing from the C library, and so may be initialized before it.

int twice(int number) { return 2 * number; }
