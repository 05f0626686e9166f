// Serial stubs instead of an MPI. With STRANGE, they look like an MPI of an unknown ABI.

int MPI_Init(int* argc, char*** argv) { return *argc == 1 && *argv ? 42 : 0; }

#ifdef STRANGE
int PMPI_Comm_rank(void) { __builtin_trap(); }
#endif
