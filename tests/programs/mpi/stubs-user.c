// A library for `host` that checks the answer of `stubs`.

int MPI_Init(int* argc, char*** argv);

int main(int argc, char** argv) { return MPI_Init(&argc, &argv) != 42; }
