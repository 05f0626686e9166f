// Another PMPI tool, to be preloaded.

#include <stdio.h>

int PMPI_Init_thread(int* argc, char*** argv, int required, int* provided);

int MPI_Init_thread(int* argc, char*** argv, int required, int* provided)
{
    puts("the tool has seen MPI start");
    return PMPI_Init_thread(argc, argv, required, provided);
}
