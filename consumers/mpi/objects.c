/* The program and its libraries, as they lie in memory. */
#include "parts.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

struct object_search {
  size_t left;
  struct object* object;
};

static int take_nth(struct dl_phdr_info* info, size_t size, void* data) {
  (void)size;
  struct object_search* search = data;
  if (search->left-- > 0) return 0;
  search->object->base = info->dlpi_addr;
  search->object->segments = info->dlpi_phdr;
  search->object->segment_count = info->dlpi_phnum;
  (void)snprintf(search->object->path, sizeof search->object->path, "%s", info->dlpi_name);
  return 1;
}

/* Objects are given one at a time, since a call to dlsym from within the walk can deadlock with another
 * thread's dlopen. */
bool get_object(size_t index, struct object* object) {
  return dl_iterate_phdr(take_nth, &(struct object_search){index, object}) != 0;
}

struct place {
  word address;
  const void* owner; /* the same for all addresses of one object; NULL for the heap and stacks */
  int protection;
};

static int find_segment(struct dl_phdr_info* info, size_t size, void* data) {
  (void)size;
  struct place* place = data;
  const word page = (word)getpagesize();
  bool is_sealed = false;
  for (const ElfW(Phdr)* segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; ++segment) {
    const word begin = info->dlpi_addr + segment->p_vaddr;
    const word end = begin + segment->p_memsz;
    /* The dynamic linker rounds both ends of this segment down to a page. */
    if (segment->p_type == PT_GNU_RELRO)
      is_sealed = place->address >= begin / page * page && place->address < end / page * page;
    if (segment->p_type != PT_LOAD || place->address < begin || place->address >= end) continue;
    place->owner = info->dlpi_phdr;
    place->protection =
        PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) | (segment->p_flags & PF_X ? PROT_EXEC : 0);
  }
  if (place->owner != NULL && is_sealed) place->protection = PROT_READ;
  return place->owner != NULL;
}

static struct place locate(const void* address) {
  struct place place = {(word)address};
  dl_iterate_phdr(find_segment, &place);
  return place;
}

bool is_ours(const void* address) { return locate(address).owner == locate((const void*)is_ours).owner; }

bool is_constant(const void* address) {
  const struct place place = locate(address);
  return place.owner != NULL && (place.protection & PROT_WRITE) == 0;
}

void overwrite(word* place, word value) {
  const int protection = locate(place).protection;
  const size_t page = (size_t)getpagesize();
  char* begin = (char*)place - (word)place % page;
  const bool is_writable = (protection & PROT_WRITE) != 0;
  if (protection == 0 || (!is_writable && mprotect(begin, page, protection | PROT_WRITE) != 0)) return;
  *place = value;
  if (!is_writable) mprotect(begin, page, protection);
}
