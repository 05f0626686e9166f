! Starts and ends MPI through the module BINDING. Its own instrumented entry is all that is recorded.
program ranks
    use BINDING
    implicit none
    integer :: error = -1, provided = -1

    if (command_argument_count() == 0) then
        call MPI_Init(error)
    else
        call MPI_Init_thread(MPI_THREAD_FUNNELED, provided, error)
        if (provided < MPI_THREAD_FUNNELED) error stop "no thread level"
    end if
    if (error /= MPI_SUCCESS) error stop "cannot start MPI"
    call MPI_Finalize(error)
end program
