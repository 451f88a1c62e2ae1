/* Finds the program's MPI. Built with -DHWTAP_SITE_MPI by an MPI's own compiler, it takes the handles from
 * that MPI's mpi.h. */
#include "parts.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#ifdef HWTAP_SITE_MPI
#include <mpi.h>
#endif

struct mpi mpi;

/* The object through which MPI was first found, if that was loaded privately, as Python's modules are. Later
 * calls may seem to come from anywhere: after a tail call, the caller is the caller's caller. */
static void* _Atomic private_scope;

static void* look_up(void* scope, const char* name) {
  void* found = dlsym(scope, name);
  if (found == NULL) (void)dlerror(); /* NOLINT(concurrency-mt-unsafe): or the program would see our error */
  return found == NULL || is_ours(found) ? NULL : found;
}

/* A library that has the name stays open, so that the address stays good. */
static void* look_up_through(const char* path, const char* name) {
  void* scope = *path == '\0' ? NULL : dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  if (scope == NULL) return NULL;
  void* found = look_up(scope, name);
  if (found == NULL) {
    dlclose(scope);
  } else if (private_scope == NULL) {
    private_scope = scope;
  }
  return found;
}

void* find_next(const char* name, void* caller) {
  void* found = look_up(RTLD_NEXT, name);
  if (found == NULL && private_scope != NULL) found = look_up(private_scope, name);
  struct link_map* object = NULL;
  if (found != NULL || caller == NULL ||
      dladdr1(caller, &(Dl_info){0}, (void**)&object, RTLD_DL_LINKMAP) == 0)
    return found;
  return look_up_through(object->l_name, name);
}

any_call find_behind(const char* name, void* caller) {
  void* found = find_next(name, caller);
  struct object object;
  for (size_t i = 0; found == NULL && get_object(i, &object); ++i) found = look_up_through(object.path, name);
  if (found == NULL) {
    say("no MPI library that is loaded has %s; link one, as a shared library, after -lhwtap_mpi", name);
    _Exit(127); /* as the dynamic linker would */
  }
  return (any_call)found;
}

/* A tool may define PMPI's names too, and must not see our own calls. So the functions that we call come from
 * MPI's own library, which is known by a name that no tool has reason to define. */
static void* find_own(const char* name, void* caller) {
  static void* library;
  Dl_info object;
  if (library == NULL && dladdr(find_next("PMPI_Get_version", caller), &object) != 0)
    library = dlopen(object.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  void* found = library == NULL ? NULL : look_up(library, name);
  return found != NULL ? found : find_next(name, caller);
}

/* The program is searched first, since it may hold the copy of a variable that every library uses. */
static word find_variable(const char* name, void* caller) {
  void* found = look_up(RTLD_DEFAULT, name);
  return (word)(found != NULL ? found : find_next(name, caller));
}

#ifdef HWTAP_SITE_MPI
static word type_from_fortran(int handle) { return (word)MPI_Type_f2c(handle); }
static word communicator_from_fortran(int handle) { return (word)MPI_Comm_f2c(handle); }
#endif

/* The numbers are those of each family's mpi.h. */
static bool find_handles(const char* version, void* caller) {
  const word world = find_variable("ompi_mpi_comm_world", caller);
  if (world != 0) {
    mpi = (struct mpi){.world = world,
                       .byte = find_variable("ompi_mpi_byte", caller),
                       .no_info = find_variable("ompi_mpi_info_null", caller),
                       .errors_return = find_variable("ompi_mpi_errors_return", caller),
                       .no_communicator = find_variable("ompi_mpi_comm_null", caller),
                       .self = find_variable("ompi_mpi_comm_self", caller),
                       .family = OPEN_MPI,
                       .no_rank = -2,
                       .cartesian = 1,
                       .graph = 2,
                       .thread_multiple = 3,
                       .handle_bytes = sizeof(void*),
                       .type_f2c = find_own("PMPI_Type_f2c", caller),
                       .comm_f2c = find_own("PMPI_Comm_f2c", caller)};
    return true;
  }
#ifdef HWTAP_SITE_MPI
  (void)version;
  mpi = (struct mpi){(word)MPI_COMM_WORLD,
                     (word)MPI_BYTE,
                     (word)MPI_INFO_NULL,
                     (word)MPI_ERRORS_RETURN,
                     MPI_COMM_TYPE_SHARED,
                     (word)MPI_COMM_NULL,
                     (word)MPI_COMM_SELF,
                     OTHER_FAMILY,
                     MPI_PROC_NULL,
                     MPI_CART,
                     MPI_GRAPH,
                     MPI_THREAD_MULTIPLE,
                     sizeof(MPI_Datatype),
                     .type_f2c = type_from_fortran,
                     .comm_f2c = communicator_from_fortran};
  return true;
#else
  /* MPICH, MVAPICH and Intel MPI share MPICH's binary interface, unless they are built for the standard one.
   */
  mpi = (struct mpi){0x44000000,
                     0x4c00010d,
                     0x1c000000,
                     0x54000001,
                     1,
                     0x04000000,
                     0x44000001,
                     .family = MPICH,
                     .no_rank = -1,
                     .cartesian = 2,
                     .graph = 1,
                     .thread_multiple = 3,
                     .handle_bytes = sizeof(int),
                     .no_status = 1};
  int (*abi_version)(int*, int*) = find_own("PMPI_Abi_get_version", caller);
  int major = -1;
  int minor = -1;
  if (abi_version != NULL) abi_version(&major, &minor);
  return major < 0 && (strstr(version, "MPICH") || strstr(version, "MVAPICH") || strstr(version, "Intel"));
#endif
}

bool has_mpi_started(void* caller) {
  int started = 0;
  int (*initialized)(int*) = find_own("PMPI_Initialized", caller);
  return initialized != NULL && initialized(&started) == 0 && started;
}

bool find_mpi(void* caller) {
  static char version[1 << 14];
  int (*library_version)(char*, int*) = find_own("PMPI_Get_library_version", caller);
  if (library_version == NULL || library_version(version, &(int){0}) != 0 || !find_handles(version, caller)) {
    int shown = 0;
    while (shown < 60 && version[shown] >= ' ' && version[shown] <= '~') ++shown;
    say("this program is built for another MPI (%.*s), so it runs unwatched; build libhwtap_mpi with that "
        "one's mpicc, as docs/mpi.md says",
        shown, version);
    return false;
  }
  mpi.comm_get_parent = find_own("PMPI_Comm_get_parent", caller);
  mpi.comm_create_keyval = find_own("PMPI_Comm_create_keyval", caller);
  mpi.comm_free_keyval = find_own("PMPI_Comm_free_keyval", caller);
  mpi.comm_set_attr = find_own("PMPI_Comm_set_attr", caller);
  mpi.comm_rank = find_own("PMPI_Comm_rank", caller);
  mpi.comm_size = find_own("PMPI_Comm_size", caller);
  mpi.comm_split = find_own("PMPI_Comm_split", caller);
  mpi.comm_split_type = find_own("PMPI_Comm_split_type", caller);
  mpi.comm_set_errhandler = find_own("PMPI_Comm_set_errhandler", caller);
  mpi.comm_free = find_own("PMPI_Comm_free", caller);
  mpi.barrier = find_own("PMPI_Barrier", caller);
  mpi.allgather = find_own("PMPI_Allgather", caller);
  mpi.gatherv = find_own("PMPI_Gatherv", caller);
  mpi.bcast = find_own("PMPI_Bcast", caller);
  mpi.query_thread = find_own("PMPI_Query_thread", caller);
  mpi.type_size_x = find_own("PMPI_Type_size_x", caller);
  mpi.comm_test_inter = find_own("PMPI_Comm_test_inter", caller);
  mpi.comm_remote_size = find_own("PMPI_Comm_remote_size", caller);
  mpi.topo_test = find_own("PMPI_Topo_test", caller);
  mpi.cartdim_get = find_own("PMPI_Cartdim_get", caller);
  mpi.graph_neighbors_count = find_own("PMPI_Graph_neighbors_count", caller);
  mpi.dist_graph_neighbors_count = find_own("PMPI_Dist_graph_neighbors_count", caller);
  /* NOLINTBEGIN(performance-no-int-to-ptr) */
  mpi.no_fortran_status[0] = (const word*)find_variable("MPI_F_STATUS_IGNORE", caller);
  mpi.no_fortran_status[1] = (const word*)find_variable("MPI_F08_STATUS_IGNORE", caller);
  /* NOLINTEND(performance-no-int-to-ptr) */
  return true;
}
