/* The library's end of helper/start_watch.hpp, which tells the user of a program that never starts MPI. */
#include "parts.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* The watcher's abstract socket. Its name begins with the id of the process that it waits for. */
static struct sockaddr_un address = {AF_UNIX};

__attribute__((constructor)) static void note_watcher(void) {
  const char* name = secure_getenv("HWTAP_MPI_WATCH");
  if (name != NULL) (void)snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%s", name);
}

/* The watcher hangs up once it has done what the news calls for. */
static void tell_watcher(char news) {
  const int fd = address.sun_path[1] == '\0' ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (fd < 0) return;
  const struct timeval patience = {2, 0};
  setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  if (connect(fd, (struct sockaddr*)&address, sizeof address) == 0 && send(fd, &news, 1, MSG_NOSIGNAL) == 1)
    (void)recv(fd, &news, 1, 0);
  close(fd);
  address.sun_path[1] = '\0';
}

void tell_watcher_of_start(void) { tell_watcher('s'); }

/* The watcher would see the end anyway. This way its message is out before the launcher sees the end. */
__attribute__((destructor)) static void tell_watcher_of_end(void) {
  if (strtol(address.sun_path + 1, NULL, 10) == getpid()) tell_watcher('e');
}
