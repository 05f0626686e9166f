// A library for `host` with serial stubs instead of an MPI. With STRANGE, they look like an MPI of
// an unknown ABI.

enum { ANSWER = 42 };

int MPI_Init(int* argc, char*** argv) { return *argc == 1 && *argv ? ANSWER : 0; }

#ifdef STRANGE
int PMPI_Comm_rank(void) { __builtin_trap(); }
#endif

int main(int argc, char** argv) { return MPI_Init(&argc, &argv) != ANSWER; }
