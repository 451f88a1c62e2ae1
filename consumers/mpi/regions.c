/* Regions, through libhwtap if there is one. */
#include "parts.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

void (*add_wait_to_region)(int64_t time_ns);
static void (*region_begin)(const char* name);
static void (*region_end)(const char* name);

void start_regions(const char* marks_directory) {
  void* library = dlopen("libhwtap.so.0", RTLD_NOW);
  if (library == NULL || *marks_directory == '\0') return;
  int (*send_marks)(const char*) = dlsym(library, "hwtap_private_send_marks");
  if (send_marks == NULL || send_marks(marks_directory) != 0) return;
  region_begin = dlsym(library, "hwtap_private_begin");
  region_end = dlsym(library, "hwtap_private_end");
  add_wait_to_region = dlsym(library, "hwtap_private_wait");
}

/* Printable UTF-8, and no format that a call to printf has left behind. */
static bool looks_like_a_name(const char* text) {
  int owed = 0;
  for (const unsigned char* c = (const unsigned char*)text; *c != '\0'; ++c) {
    if (*c < ' ' || *c == 0x7f || *c > 0xf4 || (*c >> 6 == 2) != (owed > 0)) return false;
    if (*c == '%' && c[1] != ' ' && c[1] != '\0') return false;
    owed = *c < 0xc0 ? owed - (owed > 0) : 1 + (*c >= 0xe0) + (*c >= 0xf0);
  }
  return owed == 0;
}

/* Nothing says whether MPI_Pcontrol was given a name, so the kernel reads what may be no pointer at all. */
static bool read_name(char name[257], word address, word most_bytes) {
  if (most_bytes > 256) return false;
  const struct iovec to = {name, most_bytes};
  /* In two pieces, since it reads only whole ones, and the next page may not be there. */
  const word to_page_end = 4096 - address % 4096;
  const word first = to_page_end < most_bytes ? to_page_end : most_bytes;
  /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
  const struct iovec from[] = {{(void*)address, first}, {(void*)(address + first), most_bytes - first}};
  if (process_vm_readv(getpid(), &to, 1, from, 2, 0) <= 0) return false;
  size_t length = strlen(name);
  while (length > 0 && name[length - 1] == ' ') name[--length] = '\0';
  return length > 0 && length < 256 && looks_like_a_name(name);
}

/* As IPM has it, 1 and a name begins a region, and -1 ends it. As the standard has it, 1 and 0 turn profiling
 * on and off, and do not nest. */
void take_pcontrol(int level, word name, word most_bytes) {
  static const char kUnnamed[] = "MPI_Pcontrol";
  static __thread int depth;
  static __thread int unnamed; /* begun and not ended; they make one region */
  if (region_begin == NULL) return;
  char text[257] = {0};
  const bool named = (level == 1 || level < 0) && read_name(text, name, most_bytes);
  if (!named && level == 1) ++unnamed;
  if (!named && level < 0 && unnamed > 0) --unnamed;
  if (level == 1 && (named || unnamed == 1)) {
    region_begin(named ? text : kUnnamed);
    ++depth;
  } else if (level < 0 && depth > 0 && (named || unnamed == 0)) {
    region_end(named ? text : kUnnamed);
    --depth;
  }
  for (; level == 0 && depth > 0; --depth) region_end(kUnnamed);
  if (depth == 0) unnamed = 0;
}
