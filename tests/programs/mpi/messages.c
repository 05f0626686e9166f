// Sends messages of every kind among 4 ranks, and calls every collective operation.
//
// Each rank leaves a file `sent.R`, with the receiver in MPI_COMM_WORLD, the tag and the bytes of each
// message that it has sent. With an argument, it leaves out what Score-P 8.4 has no records for.

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD
#define EXPECT(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d\n", __LINE__), (void)MPI_Abort(WORLD, 1)))

enum { RANKS = 4, ROOM = 1024 };

static int rank, next, previous, out[ROOM], in[4][ROOM];
static FILE* sent;

// Notes a message of `count` integers, and gives that count.
static int note(int receiver, int tag, int count)
{
    fprintf(sent, "%d %d %d\n", receiver, tag, count * (int)sizeof(int));
    return count;
}

#define TO_NEXT(tag, count) out, note(next, tag, count), MPI_INT, next, tag, WORLD
#define FROM(slot, source, tag) in[slot], ROOM, MPI_INT, source, tag, WORLD

static void blocking(void)
{
    MPI_Status status;
    for (int turn = 0; turn < 2; ++turn) {
        if (rank % 2 == turn) {
            MPI_Send(TO_NEXT(1, rank + 1));
            MPI_Ssend(TO_NEXT(2, 0));
        } else {
            MPI_Recv(FROM(0, MPI_ANY_SOURCE, MPI_ANY_TAG), &status);
            EXPECT(status.MPI_SOURCE == previous && status.MPI_TAG == 1);
            MPI_Recv(FROM(0, previous, 2), MPI_STATUS_IGNORE);
        }
    }
    MPI_Sendrecv(out, note(next, 3, 7), MPI_INT, next, 3, FROM(0, MPI_ANY_SOURCE, 3), MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(in[0], note(next, 4, 5), MPI_INT, next, 4, previous, 4, WORLD, &status);
    MPI_Send(out, 9, MPI_INT, MPI_PROC_NULL, 5, WORLD);
    MPI_Recv(FROM(0, MPI_PROC_NULL, 5), MPI_STATUS_IGNORE);

    MPI_Datatype sparse;
    MPI_Type_vector(3, 2, 5, MPI_INT, &sparse);
    MPI_Type_commit(&sparse);
    note(next, 6, 12);
    MPI_Sendrecv(out, 2, sparse, next, 6, FROM(0, previous, 6), MPI_STATUS_IGNORE);
    MPI_Type_free(&sparse);
}

// Starts two receives and two sends, with a null request among them.
static void post(MPI_Request requests[5], int tag)
{
    MPI_Irecv(FROM(0, MPI_ANY_SOURCE, tag), &requests[0]);
    MPI_Irecv(FROM(1, previous, tag + 1), &requests[1]);
    requests[2] = MPI_REQUEST_NULL;
    MPI_Isend(TO_NEXT(tag, tag), &requests[3]);
    MPI_Issend(TO_NEXT(tag + 1, ROOM), &requests[4]);
}

static void non_blocking(void)
{
    MPI_Request requests[5];
    MPI_Status statuses[5];
    int done, index, indices[5];
    post(requests, 10);
    for (int i = 0; i < 5; ++i)
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    post(requests, 12);
    MPI_Waitall(5, requests, statuses);
    EXPECT(statuses[0].MPI_SOURCE == previous && statuses[1].MPI_TAG == 13);
    post(requests, 14);
    do
        MPI_Waitany(5, requests, &index, MPI_STATUS_IGNORE);
    while (index != MPI_UNDEFINED);
    post(requests, 16);
    do
        MPI_Waitsome(5, requests, &done, indices, MPI_STATUSES_IGNORE);
    while (done != MPI_UNDEFINED);
    post(requests, 18);
    for (int i = 0; i < 5; i += done)
        MPI_Test(&requests[i], &done, MPI_STATUS_IGNORE);
    post(requests, 20);
    do
        MPI_Testall(5, requests, &done, MPI_STATUSES_IGNORE);
    while (!done);
    post(requests, 22);
    do
        MPI_Testany(5, requests, &index, &done, statuses);
    while (!done || index != MPI_UNDEFINED);
    post(requests, 24);
    do
        MPI_Testsome(5, requests, &done, indices, statuses);
    while (done != MPI_UNDEFINED);

    // Small sends complete at once, and may all get the same handle.
    MPI_Request many[40];
    for (int i = 0; i < 20; ++i) {
        MPI_Isend(TO_NEXT(100 + i, 1), &many[i]);
        MPI_Irecv(&in[0][i], 1, MPI_INT, previous, 100 + i, WORLD, &many[20 + i]);
    }
    MPI_Waitall(40, many, MPI_STATUSES_IGNORE);

    MPI_Irecv(FROM(0, previous, 99), &requests[0]);
    for (int i = 0; i < 100; ++i) {
        MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE);
        MPI_Iprobe(previous, 99, WORLD, &done, MPI_STATUS_IGNORE);
    }
    MPI_Cancel(&requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
}

static void persistent_and_matched(void)
{
    MPI_Request requests[2];
    MPI_Recv_init(FROM(0, MPI_ANY_SOURCE, 30), &requests[0]);
    MPI_Send_init(out, 3, MPI_INT, next, 30, WORLD, &requests[1]);
    for (int i = 0; i < 3; ++i) {
        note(next, 30, 3);
        if (i == 0) {
            MPI_Start(&requests[0]);
            MPI_Start(&requests[1]);
        } else {
            MPI_Startall(2, requests);
        }
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    // Inactive requests complete nothing.
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);

    MPI_Message message;
    MPI_Isend(TO_NEXT(31, 4), &requests[0]);
    MPI_Mprobe(MPI_ANY_SOURCE, 31, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in[0], ROOM, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Isend(TO_NEXT(32, 6), &requests[0]);
    for (int found = 0; !found;)
        MPI_Improbe(previous, 32, WORLD, &found, &message, MPI_STATUS_IGNORE);
    MPI_Imrecv(in[0], ROOM, MPI_INT, &message, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

// Swaps a message with `peer`, which is `world_peer` in MPI_COMM_WORLD, and frees the communicator.
static void swap_and_free(MPI_Comm* over, int peer, int world_peer, int tag)
{
    MPI_Sendrecv(out, note(world_peer, tag, tag), MPI_INT, peer, tag, in[0], ROOM, MPI_INT, MPI_ANY_SOURCE, tag,
                 *over, MPI_STATUS_IGNORE);
    MPI_Barrier(*over);
    MPI_Comm_free(over);
}

static void communicators(void)
{
    MPI_Comm made, half, inter;
    MPI_Request request;
    MPI_Comm_dup(WORLD, &made);
    swap_and_free(&made, rank ^ 1, rank ^ 1, 40);
    MPI_Comm_idup(WORLD, &made, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    swap_and_free(&made, rank ^ 2, rank ^ 2, 41);
    MPI_Comm_split(WORLD, rank ? 0 : MPI_UNDEFINED, 0, &made);
    if (rank)
        swap_and_free(&made, rank - 1, rank, 42);
    MPI_Cart_create(WORLD, 2, (int[]){2, 2}, (int[]){0, 0}, 0, &half);
    MPI_Cart_sub(half, (int[]){1, 0}, &made);
    swap_and_free(&made, rank < 2, rank ^ 2, 43);
    MPI_Comm_free(&half);
    MPI_Comm_dup(MPI_COMM_SELF, &made);
    swap_and_free(&made, 0, rank, 44);

    // The even and the odd ranks, each in reverse order.
    MPI_Comm_split(WORLD, rank % 2, -rank, &half);
    MPI_Group group;
    MPI_Comm_group(half, &group);
    MPI_Comm_create_group(WORLD, group, 0, &made);
    MPI_Group_free(&group);
    swap_and_free(&made, rank >= 2, rank ^ 2, 45);
    MPI_Intercomm_create(half, 0, WORLD, 3 - rank % 2, 0, &inter);
    MPI_Bcast(out, 2, MPI_INT, rank % 2 ? 1 : rank ? MPI_PROC_NULL : MPI_ROOT, inter);
    MPI_Intercomm_merge(inter, rank % 2, &made);
    swap_and_free(&made, (int[]){3, 1, 2, 0}[rank], rank ^ 1, 46);
    swap_and_free(&inter, rank < 2, rank ^ 1, 47);
    swap_and_free(&half, rank >= 2, rank ^ 2, 48);
}

// With `in_place`, each operation is called that way.
static void collectives(int in_place)
{
    const int counts[RANKS] = {1, 2, 3, 4}, pairs[RANKS] = {2, 2, 2, 2}, places[RANKS] = {0, 16, 32, 48};
    const MPI_Datatype types[RANKS] = {MPI_INT, MPI_INT, MPI_INT, MPI_INT};
    const int root = 1;
    void *all = in_place ? MPI_IN_PLACE : out, *rooted = rank == root ? all : out;
    void* scattered = in_place && rank == root ? MPI_IN_PLACE : in[0];
    // What is in place has no type.
    const MPI_Datatype given = in_place ? MPI_DATATYPE_NULL : MPI_INT;
    MPI_Bcast(out, 3, MPI_INT, root, WORLD);
    MPI_Reduce(rooted, in[0], 3, MPI_INT, MPI_MAX, root, WORLD);
    MPI_Gather(rooted, 3, MPI_INT, in[0], 3, MPI_INT, root, WORLD);
    MPI_Gatherv(rooted, rank + 1, MPI_INT, in[0], rank == root ? counts : NULL, places, MPI_INT, root, WORLD);
    MPI_Scatter(out, 3, MPI_INT, scattered, 3, MPI_INT, root, WORLD);
    MPI_Scatterv(out, rank == root ? counts : NULL, places, MPI_INT, scattered, rank + 1, MPI_INT, root, WORLD);
    MPI_Allreduce(all, in[0], 3, MPI_INT, MPI_MAX, WORLD);
    MPI_Allgather(all, 3, given, in[0], 3, MPI_INT, WORLD);
    MPI_Allgatherv(all, rank + 1, given, in[0], counts, places, MPI_INT, WORLD);
    MPI_Alltoall(all, 3, given, in[0], 3, MPI_INT, WORLD);
    MPI_Alltoallv(all, pairs, places, given, in[0], pairs, places, MPI_INT, WORLD);
    MPI_Alltoallw(all, pairs, places, types, in[0], pairs, places, types, WORLD);
    MPI_Reduce_scatter(all, in[0], counts, MPI_INT, MPI_MAX, WORLD);
    MPI_Reduce_scatter_block(all, in[0], 3, MPI_INT, MPI_MAX, WORLD);
    MPI_Scan(all, in[0], 3, MPI_INT, MPI_MAX, WORLD);
    MPI_Exscan(all, in[0], 3, MPI_INT, MPI_MAX, WORLD);
    MPI_Request requests[3];
    MPI_Ibarrier(WORLD, &requests[0]);
    MPI_Iallreduce(all, in[0], 5, MPI_INT, MPI_MAX, WORLD, &requests[1]);
    MPI_Igather(rooted, 2, MPI_INT, in[1], 2, MPI_INT, root, WORLD, &requests[2]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
}

static void newer_calls_and_errors(void)
{
    MPI_Request requests[2];
    MPI_Allreduce_init(out, in[0], 2, MPI_INT, MPI_MAX, WORLD, MPI_INFO_NULL, &requests[0]);
    for (int i = 0; i < 2; ++i) {
        MPI_Start(&requests[0]);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&requests[0]);
#if MPI_VERSION >= 4
    MPI_Isend_c(TO_NEXT(50, 8), &requests[0]);
    MPI_Recv_c(FROM(0, previous, 50), MPI_STATUS_IGNORE);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
#endif
    // The errors of this communicator return, and those of no other do.
    MPI_Comm lenient;
    MPI_Comm_dup(WORLD, &lenient);
    MPI_Comm_set_errhandler(lenient, MPI_ERRORS_RETURN);
    EXPECT(MPI_Send(out, 1, MPI_DATATYPE_NULL, RANKS, 0, lenient) != MPI_SUCCESS);
    EXPECT(MPI_Bcast(out, 1, MPI_DATATYPE_NULL, 0, lenient) != MPI_SUCCESS);
    MPI_Comm_free(&lenient);
}

int main(int argc, char** argv)
{
    MPI_Init(&argc, &argv);
    const double start = MPI_Wtime();
    MPI_Comm_rank(WORLD, &rank);
    next = (rank + 1) % RANKS;
    previous = (rank + RANKS - 1) % RANKS;
    char name[32];
    snprintf(name, sizeof name, "sent.%d", rank);
    sent = fopen(name, "w");
    blocking();
    non_blocking();
    persistent_and_matched();
    communicators();
    collectives(0);
    collectives(1);
    if (argc == 1)
        newer_calls_and_errors();
    fclose(sent);
    const double seconds = MPI_Wtime() - start;
    EXPECT(0 < seconds && seconds < 1000);
    return MPI_Finalize();
}
