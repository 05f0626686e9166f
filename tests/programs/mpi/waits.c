// All ranks launch kernels before and after an MPI_Allreduce, for which rank 0 is a second late. At
// the end they launch some from inside a call of MPI, as a GPU-aware MPI does.
//
// With an argument, rank 1 waits for a message instead, and rank 0 is killed.

#include <mpi.h>
#include <signal.h>
#include <unistd.h>

#include "../safety/work.h"

static void reduce(void*, void*, int*, MPI_Datatype*) { gpu_work("inside"); }

int main(int argc, char** argv)
{
    int rank, sum;
    MPI_Op operator;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Op_create(reduce, 1, &operator);
    if (rank > 0)
        gpu_work("before");
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        sleep(argc > 1 ? 2 : 1);
    if (argc > 1 && rank == 0)
        raise(SIGKILL);
    if (argc > 1 && rank == 1)
        MPI_Recv(&sum, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank > 0)
        gpu_work("after");
    MPI_Reduce_local(&rank, &sum, 1, MPI_INT, operator);
    return MPI_Finalize();
}
