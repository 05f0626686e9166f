// Makes a cheap call of MPI, sends a message to its own rank and receives it, or plays ping-pong
// between two ranks. Rank 0 prints the nanoseconds that this has taken.
//
// Usage: messages COUNT call|blocking|non-blocking|ping-pong

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char** argv)
{
    MPI_Init(&argc, &argv);
    const MPI_Comm world = MPI_COMM_WORLD;
    const int is_call = !strcmp(argv[2], "call"), is_blocking = !strcmp(argv[2], "blocking");
    const int is_ping_pong = !strcmp(argv[2], "ping-pong");
    int out = 0, in, rank;
    MPI_Comm_rank(world, &rank);
    MPI_Request requests[2];
    const double start = PMPI_Wtime();
    for (long left = atol(argv[1]); left > 0; --left) {
        if (is_call) {
            MPI_Comm_rank(world, &in);
        } else if (is_ping_pong && left % 2 == rank) {
            MPI_Send(&out, 1, MPI_INT, !rank, 0, world);
        } else if (is_ping_pong) {
            MPI_Recv(&in, 1, MPI_INT, !rank, 0, world, MPI_STATUS_IGNORE);
        } else if (is_blocking) {
            // Open MPI buffers a small message to the sender itself.
            MPI_Send(&out, 1, MPI_INT, 0, 0, world);
            MPI_Recv(&in, 1, MPI_INT, 0, 0, world, MPI_STATUS_IGNORE);
        } else {
            MPI_Irecv(&in, 1, MPI_INT, 0, 0, world, &requests[0]);
            MPI_Isend(&out, 1, MPI_INT, 0, 0, world, &requests[1]);
            MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        }
    }
    if (rank == 0)
        printf("%.0f\n", (PMPI_Wtime() - start) * 1e9);
    return MPI_Finalize();
}
