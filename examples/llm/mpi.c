// The ranks' one collective, as a kernel library, so that it is a call in the graph like any other.
// MPI's default is to end every rank after an error in one of its calls.
#include <mpi.h>
#include <sched.h>
#include <tenon/kernel.h>

// Gives this process's rank.
TENON_SIGNATURE(join, "");
TENON_KERNEL(join) {
  int rank;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  *result = TenonAnyInt(rank);
  return 0;
}

TENON_SIGNATURE(all_reduce, "cpu: inout x: float32[n]");
TENON_KERNEL(all_reduce) {
  int count = (int)TenonAnyGetTensor(&args[0])->shape[0];
  MPI_Request request;
  MPI_Iallreduce(MPI_IN_PLACE, TenonAnyGetData(&args[0]), count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD,
                 &request);
  // MPI_Allreduce would spin, and with fewer cores than ranks hold up those that it waits for.
  for (;;) {
    int is_done;
    MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    if (is_done) return 0;
    sched_yield();
  }
}

TENON_SIGNATURE(leave, "");
TENON_KERNEL(leave) {
  MPI_Finalize();
  return 0;
}
