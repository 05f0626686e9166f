// Two ranks that use MPI in uncommon ways. Each of their messages has 4 bytes.
//
// Usage: edges completions|tag

#include <mpi.h>
#include <string.h>

static int rank, word[2];

static void exchange(int tag)
{
    if (rank == 0)
        MPI_Send(word, 1, MPI_INT, 1, tag, MPI_COMM_WORLD);
    else
        MPI_Recv(word, 1, MPI_INT, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static int at_finalize(MPI_Comm comm, int key, void* value, void* state)
{
    (void)comm, (void)key, (void)value, (void)state;
    exchange(3);
    return MPI_SUCCESS;
}

// The first message arrives, and the second does not fit.
static void fail_in_part(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Request requests[2];
    for (int tag = 1; tag <= 2; ++tag) {
        if (rank == 0)
            MPI_Send(word, 1, MPI_INT, 1, tag, MPI_COMM_WORLD);
        else
            MPI_Irecv(word, 2 - tag, MPI_INT, 0, tag, MPI_COMM_WORLD, &requests[tag - 1]);
    }
    MPI_Status statuses[2];
    if (rank == 1 && MPI_Waitall(2, requests, statuses) == MPI_SUCCESS)
        MPI_Abort(MPI_COMM_WORLD, 1);
}

int main(int argc, char** argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!strcmp(argv[1], "tag")) {
        // This is the tag by which zescore tells the ranks that all are measured.
        exchange(32749);
        return MPI_Finalize();
    }
    int key, flag;
    MPI_Request none = MPI_REQUEST_NULL;
    for (int i = 0; i < 100; ++i)
        MPI_Test(&none, &flag, MPI_STATUS_IGNORE);
    fail_in_part();
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    return MPI_Finalize();
}
