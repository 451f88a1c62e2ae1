/* What the library says to the user. Saying it never harms the program. */
#include "parts.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool was_closed[STDERR_FILENO + 1];

__attribute__((constructor)) void note_closed_streams(void) {
  const int callers_errno = errno;
  for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; ++fd) was_closed[fd] |= fcntl(fd, F_GETFD) < 0;
  errno = callers_errno;
}

bool is_programs_stream(int fd) { return !was_closed[fd]; }

void say(const char* format, ...) {
  if (!is_programs_stream(STDERR_FILENO)) return;
  char line[1024] = "hwtap: ";
  size_t length = strlen(line);
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(line + length, sizeof line - length, format, arguments);
  va_end(arguments);
  length = strlen(line);
  line[length++] = '\n';

  /* A pipe with no reader, or a file at its limit, raises a signal that would end the program. */
  sigset_t fatal;
  sigset_t before;
  sigemptyset(&fatal);
  sigaddset(&fatal, SIGPIPE);
  sigaddset(&fatal, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &fatal, &before);
  if (write(STDERR_FILENO, line, length) < 0 && (errno == EPIPE || errno == EFBIG))
    sigtimedwait(&fatal, NULL, &(struct timespec){0});
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}
