/* One build must export a wrapper for every function of every MPI, and two kinds of them are in the way:
 *
 * - Wrappers of functions that this MPI lacks. A program may ask whether MPI_Send_c exists, by a weak
 * reference or with dlsym, and call it if so. mpi4py does.
 * - Wrappers of PMPI's names. They are wanted only where another tool has taken the MPI name ahead of us, as
 * one that is linked into the program does, and at MPI's start and end.
 *
 * An unwanted wrapper is taken out of our table of symbols, and whatever was already bound to it is bound to
 * what it would have had without us. */
#include "parts.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <string.h>

static const struct {
  const char *c, *fortran;
} kWrapped[] = {
#define TIMED(Name, name, form) {"PMPI_" #Name, "mpi_" #name "_"},
#define LARGE(Name, name, form) TIMED(Name, name, form){"PMPI_" #Name "_c", NULL},
#include "timed_calls.inc"
    TIMED(Comm_spawn, comm_spawn, "") TIMED(Comm_spawn_multiple, comm_spawn_multiple, "")
        TIMED(Pcontrol, pcontrol, "") TIMED(Comm_create_keyval, comm_create_keyval, "")
            TIMED(Keyval_create, keyval_create, "") TIMED(Abort, abort, "")};

static bool is_taken_by_another(const char* name) {
  return name != NULL && !is_ours(dlsym(RTLD_DEFAULT, name));
}

static bool is_exported(void* self, const char* name) { return is_ours(dlsym(self, name)); }

/* The dynamic linker passes over a symbol whose value is 0. */
static void withdraw(void* self, const char* name) {
  ElfW(Sym)* symbol = NULL;
  void* wrapper = dlsym(self, name);
  if (is_ours(wrapper) && dladdr1(wrapper, &(Dl_info){0}, (void**)&symbol, RTLD_DL_SYMENT) != 0 &&
      symbol != NULL)
    overwrite((word*)&symbol->st_value, 0);
}

static void withdraw_unwanted(void* self) {
  for (size_t i = 0; i < sizeof kWrapped / sizeof *kWrapped; ++i) {
    const char* profiling_name = kWrapped[i].c;
    const char* name = profiling_name + 1;
    if (find_next(profiling_name, NULL) == NULL ||
        !(is_taken_by_another(name) || is_taken_by_another(kWrapped[i].fortran)))
      withdraw(self, profiling_name);
    if (find_next(name, NULL) == NULL) withdraw(self, name);
  }
}

/* NOLINTBEGIN(performance-no-int-to-ptr) */
static word dynamic_entry(const struct object* object, ElfW(Sxword) tag) {
  for (size_t i = 0; i < object->segment_count; ++i) {
    if (object->segments[i].p_type != PT_DYNAMIC) continue;
    for (const ElfW(Dyn)* entry = (void*)(object->base + object->segments[i].p_vaddr);
         entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_ptr;
    }
  }
  return 0;
}

/* The dynamic linker has added the base only where the entries are writable. */
static const void* dynamic_table(const struct object* object, ElfW(Sxword) tag) {
  const word address = dynamic_entry(object, tag);
  return (void*)(address != 0 && address < object->base ? address + object->base : address);
}

static void rebind(const struct object* object, ElfW(Sxword) table_tag, ElfW(Sxword) size_tag, void* self) {
  const ElfW(Rela)* relocations = dynamic_table(object, table_tag);
  const ElfW(Sym)* symbols = dynamic_table(object, DT_SYMTAB);
  const char* names = dynamic_table(object, DT_STRTAB);
  if (relocations == NULL || symbols == NULL || names == NULL || sizeof(word) != 8) return;
  const size_t count = dynamic_entry(object, size_tag) / sizeof *relocations;
  for (size_t i = 0; i < count; ++i) {
    const ElfW(Sym)* symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
    const char* name = names + symbol->st_name;
    if (symbol == symbols || (strncmp(name, "MPI_", 4) != 0 && strncmp(name, "PMPI_", 5) != 0)) continue;
    word* slot = (word*)(object->base + relocations[i].r_offset);
    if (ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT || !is_ours((void*)*slot)) continue;
    void* next = find_next(name, NULL);
    if (next != NULL ? !is_exported(self, name) : ELF64_ST_BIND(symbol->st_info) == STB_WEAK)
      overwrite(slot, (word)next);
  }
}
/* NOLINTEND(performance-no-int-to-ptr) */

void settle_exports(void* caller) {
  static atomic_flag settled = ATOMIC_FLAG_INIT;
  const bool has_mpi = find_next("PMPI_Initialized", caller) != NULL;
  if (has_mpi && atomic_flag_test_and_set(&settled)) return;
  Dl_info own;
  void* self = dladdr(&settled, &own) != 0 ? dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  if (self == NULL) return;
  /* With no MPI, one may yet be loaded. But the weak references that are there now would have been null. */
  if (has_mpi) withdraw_unwanted(self);
  struct object object;
  for (size_t i = 0; get_object(i, &object); ++i) {
    /* Once the program runs, another thread may close a library. Before that, to open one would run its
     * constructors out of turn. */
    void* held = caller == NULL || i == 0 ? NULL : dlopen(object.path, RTLD_LAZY | RTLD_NOLOAD);
    if (caller != NULL && i > 0 && held == NULL) continue;
    rebind(&object, DT_RELA, DT_RELASZ, self);
    rebind(&object, DT_JMPREL, DT_PLTRELSZ, self);
    if (held != NULL) dlclose(held);
  }
  (void)dlerror(); /* NOLINT(concurrency-mt-unsafe): or the program would see our error */
}

__attribute__((constructor)) static void settle_at_load(void) {
  const int callers_errno = errno;
  settle_exports(NULL);
  errno = callers_errno;
}
