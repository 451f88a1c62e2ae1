/* The rank's end of a socket to `hwtap mpi-helper`, which does all that could fail or hang. A message is its
 * length, in eight bytes, and then its bytes. Before the first, the helper sends its pid. */
#include "parts.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static int channel = -1;

static pid_t helper;

static void give_up(void) {
  if (channel >= 0) close(channel);
  channel = -1;
}

/* Finds hwtap: the one in $HWTAP_PROGRAM, the one installed with this library, or the one on PATH. */
static void find_program(char* path, size_t room) {
  const char* named = secure_getenv("HWTAP_PROGRAM");
  Dl_info self;
  const char* slash = named == NULL && dladdr(&channel, &self) != 0 ? strrchr(self.dli_fname, '/') : NULL;
  if (slash != NULL)
    (void)snprintf(path, room, "%.*s/../bin/hwtap", (int)(slash - self.dli_fname), self.dli_fname);
  if (slash == NULL || access(path, X_OK) != 0)
    (void)snprintf(path, room, "%s", named != NULL ? named : "hwtap");
}

/* Other tools' preloads are not for the helper. */
static char** environment_for_helper(void) {
  size_t count = 0;
  while (environ[count] != NULL) ++count;
  char** kept = calloc(count + 1, sizeof *kept);
  for (size_t i = 0, next = 0; kept != NULL && i < count; ++i) {
    if (strncmp(environ[i], "LD_PRELOAD=", 11) != 0) kept[next++] = environ[i];
  }
  return kept;
}

/* Moves a descriptor above 2, or what the program writes to a closed stream would come to the helper. */
static int above_the_streams(int fd) {
  if (fd > STDERR_FILENO) return fd;
  const int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(fd);
  return moved;
}

struct launch {
  char** words;
  char** environment;
  posix_spawn_file_actions_t actions;
  int error;
};

static int spawn_and_end(void* argument) {
  struct launch* launch = argument;
  pid_t pid = 0;
  launch->error =
      posix_spawnp(&pid, launch->words[0], &launch->actions, NULL, launch->words, launch->environment);
  /* The helper forks at once. Not every container has a process that reaps orphans. */
  if (launch->error == 0) waitpid(pid, NULL, 0);
  return 0;
}

/* Spawns through a child that raises no signal when it ends, so that the program sees no SIGCHLD, and no
 * child that it does not know of. That child shares the program's memory, so none of the program's handlers
 * may run in it. */
static void spawn_unnoticed(struct launch* launch) {
  enum { STACK_BYTES = 1 << 16 };
  char* stack = malloc(STACK_BYTES);
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  launch->error = EAGAIN;
  const pid_t child =
      stack == NULL ? -1 : clone(spawn_and_end, stack + STACK_BYTES, CLONE_VM | CLONE_VFORK, launch);
  if (child > 0) waitpid(child, NULL, __WALL);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  free(stack);
}

static bool transfer(char* bytes, size_t count, bool outward, int patience_seconds);

void start_helper(int rank, const char* identity) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return;
  for (int i = 0; i < 2; ++i) ends[i] = above_the_streams(ends[i]);
  char program[4096];
  find_program(program, sizeof program);
  struct launch launch = {(char*[]){program, "mpi-helper", (char*)identity, NULL}, environment_for_helper()};
  posix_spawn_file_actions_init(&launch.actions);
  posix_spawn_file_actions_adddup2(&launch.actions, ends[1], STDIN_FILENO);
  for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (!is_programs_stream(fd))
      posix_spawn_file_actions_addopen(&launch.actions, fd, "/dev/null", O_WRONLY, 0);
  }
  spawn_unnoticed(&launch);
  posix_spawn_file_actions_destroy(&launch.actions);
  free(launch.environment);
  close(ends[1]);
  channel = ends[0];
  pid_t told = 0;
  if (transfer((char*)&told, sizeof told, false, PATIENCE_SECONDS)) helper = told;
  if (launch.error != 0 && rank == 0)
    say("cannot run %s, so there will be no report; %s", program,
        launch.error == EAGAIN ? "raise the limit on processes" : "put hwtap on PATH");
}

static bool transfer(char* bytes, size_t count, bool outward, int patience_seconds) {
  const struct timeval patience = {patience_seconds, 0};
  setsockopt(channel, SOL_SOCKET, outward ? SO_SNDTIMEO : SO_RCVTIMEO, &patience, sizeof patience);
  /* A profiler's signals would start the socket's own timer again for ever. */
  const int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + patience_seconds * 1000000000LL;
  while (channel >= 0 && count > 0) {
    const ssize_t moved =
        outward ? send(channel, bytes, count, MSG_NOSIGNAL) : recv(channel, bytes, count, 0);
    const int error = moved < 0 ? errno : 0;
    if (moved > 0) {
      bytes += moved;
      count -= (size_t)moved;
    } else if (error != EINTR || clock_ns(CLOCK_MONOTONIC) > deadline_ns) {
      /* A helper that does not answer would keep the rank's output open, and the launcher waits for that. Its
       * end of the socket is still there, so the pid is still its own. */
      if ((error == EAGAIN || error == EINTR) && helper > 0) kill(helper, SIGKILL);
      give_up();
    }
  }
  return channel >= 0;
}

void send_to_helper(const void* bytes, size_t count) {
  uint64_t length = count;
  if (transfer((char*)&length, sizeof length, true, 30)) transfer((char*)bytes, count, true, 30);
}

char* receive_from_helper(int patience_seconds, size_t* count) {
  uint64_t length = 0;
  *count = 0;
  char* bytes = transfer((char*)&length, sizeof length, false, patience_seconds) && length < 1 << 28
                    ? calloc(length + 1, 1)
                    : NULL;
  if (bytes != NULL && transfer(bytes, length, false, patience_seconds)) return *count = length, bytes;
  free(bytes);
  give_up();
  return NULL;
}

/* The helper's end of the socket closes once it has written its report and removed its engine. */
void end_helper(int patience_seconds) {
  char nothing;
  shutdown(channel, SHUT_WR);
  transfer(&nothing, 1, false, patience_seconds);
  give_up();
}
