! Swaps messages between neighbours, through the module BINDING or else through mpif.h. Like
! messages.c, it lists them in `sent.R`.
program messages
#ifdef BINDING
    use BINDING
#endif
    implicit none
#ifndef BINDING
    include "mpif.h"
#endif
#ifdef F08
    type(MPI_Request) :: requests(2)
    type(MPI_Comm) :: reversed
    type(MPI_File) :: missing
#else
    integer :: requests(2), reversed, missing
#endif
    integer :: error, rank, peer, sent, counts(4) = [1, 2, 3, 4], places(4) = [0, 4, 8, 12]
    integer, asynchronous :: out(16) = 0, in(16)
    logical :: done = .false.
    character(16) :: name

    call MPI_Init(error)
#ifdef F08
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
#else
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
#endif
    peer = ieor(rank, 1)
    call MPI_Irecv(in, 16, MPI_INTEGER, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, requests(1), error)
    call MPI_Isend(out, 3, MPI_INTEGER, peer, 1, MPI_COMM_WORLD, requests(2), error)
    do while (.not. done)
        call MPI_Testall(2, requests, done, MPI_STATUSES_IGNORE, error)
    end do
    call MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, reversed, error)
    call MPI_Sendrecv(out, 5, MPI_INTEGER, 3 - peer, 2, in, 16, MPI_INTEGER, 3 - peer, 2, reversed, &
        MPI_STATUS_IGNORE, error)
    call MPI_Allgatherv(out, rank + 1, MPI_INTEGER, in, counts, places, MPI_INTEGER, MPI_COMM_WORLD, error)
    call MPI_File_open(MPI_COMM_SELF, "missing", MPI_MODE_RDONLY, MPI_INFO_NULL, missing, error)
    if (error == MPI_SUCCESS) error stop
    call MPI_Pcontrol(0)
    call MPI_Barrier(MPI_COMM_WORLD, error)
    call MPI_Pcontrol(1)
    call MPI_Finalize(error)

    write (name, "('sent.', i0)") rank
    open (newunit=sent, file=name)
    write (sent, "(i0, 1x, i0, 1x, i0)") peer, 1, 12, peer, 2, 20
end program
