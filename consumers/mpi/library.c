/* Finds the program's MPI. Built with -DHWTAP_SITE_MPI by an MPI's own compiler, it takes that one's handles
 * too. */
#include "parts.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef HWTAP_SITE_MPI
#include <mpi.h>
#endif

static void* find(void* scope, const char* name, void* caller) {
  void* found = dlsym(scope, name);
  Dl_info object;
  if (found != NULL || dladdr(caller, &object) == 0) return found;
  void* handle = dlopen(object.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  return handle == NULL ? NULL : dlsym(handle, name);
}

any_call find_behind(const char* name, void* caller) {
  void* found = find(name[0] == 'm' ? RTLD_NEXT : RTLD_DEFAULT, name, caller);
  if (found != NULL) return (any_call)found;
  (void)fprintf(
      stderr,
      "hwtap: no MPI library that is loaded has %s; link one, as a shared library, after -lhwtap_mpi\n",
      name);
  _Exit(1);
}

static bool find_handles(struct mpi* mpi, const char* version, void* caller) {
  mpi->world = (word)find(RTLD_DEFAULT, "ompi_mpi_comm_world", caller);
  if (mpi->world != 0) {
    mpi->byte = (word)find(RTLD_DEFAULT, "ompi_mpi_byte", caller);
    mpi->no_info = (word)find(RTLD_DEFAULT, "ompi_mpi_info_null", caller);
    mpi->errors_return = (word)find(RTLD_DEFAULT, "ompi_mpi_errors_return", caller);
    return true;
  }
#ifdef HWTAP_SITE_MPI
  (void)version;
  *mpi = (struct mpi){(word)MPI_COMM_WORLD, (word)MPI_BYTE, (word)MPI_INFO_NULL, (word)MPI_ERRORS_RETURN,
                      MPI_COMM_TYPE_SHARED};
  return true;
#else
  /* These share MPICH's binary interface, unless they are built for the standard one. */
  *mpi = (struct mpi){0x44000000, 0x4c00010d, 0x1c000000, 0x54000001, 1};
  int (*abi_version)(int*, int*) = find(RTLD_DEFAULT, "PMPI_Abi_get_version", caller);
  int major = -1;
  int minor = -1;
  if (abi_version != NULL) abi_version(&major, &minor);
  return major < 0 && (strstr(version, "MPICH") || strstr(version, "MVAPICH") || strstr(version, "Intel"));
#endif
}

bool find_mpi(struct mpi* mpi, void* caller) {
  static char version[1 << 14];
  int started = 0;
  int (*initialized)(int*) = find(RTLD_DEFAULT, "PMPI_Initialized", caller);
  int (*library_version)(char*, int*) = find(RTLD_DEFAULT, "PMPI_Get_library_version", caller);
  if (initialized == NULL || initialized(&started) != 0 || !started) return false;
  if (library_version == NULL || library_version(version, &(int){0}) != 0 ||
      !find_handles(mpi, version, caller)) {
    int shown = 0;
    while (shown < 60 && version[shown] >= ' ' && version[shown] <= '~') ++shown;
    (void)fprintf(stderr,
                  "hwtap: this program is built for another MPI (%.*s), so it runs unwatched; build "
                  "libhwtap_mpi with that one's "
                  "mpicc, as docs/mpi.md says\n",
                  shown, version);
    return false;
  }
  mpi->comm_rank = find(RTLD_DEFAULT, "PMPI_Comm_rank", caller);
  mpi->comm_size = find(RTLD_DEFAULT, "PMPI_Comm_size", caller);
  mpi->comm_split = find(RTLD_DEFAULT, "PMPI_Comm_split", caller);
  mpi->comm_split_type = find(RTLD_DEFAULT, "PMPI_Comm_split_type", caller);
  mpi->comm_set_errhandler = find(RTLD_DEFAULT, "PMPI_Comm_set_errhandler", caller);
  mpi->comm_free = find(RTLD_DEFAULT, "PMPI_Comm_free", caller);
  mpi->barrier = find(RTLD_DEFAULT, "PMPI_Barrier", caller);
  mpi->allgather = find(RTLD_DEFAULT, "PMPI_Allgather", caller);
  mpi->gatherv = find(RTLD_DEFAULT, "PMPI_Gatherv", caller);
  return true;
}
