#include "shm/drafts.hpp"

#include <fcntl.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

namespace hwtap::shm {

Draft create_draft(const std::string& path) {
  // A fixed name first, so that an engine killed here leaves nothing that the next does not clear.
  Draft draft{.name = path + ".hwtap-new"};
  (void)std::remove(draft.name.c_str());
  int file = open(draft.name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file < 0 && errno == EEXIST) {
    draft.name = path + ".hwtap-XXXXXX";
    file = mkostemp(draft.name.data(), O_CLOEXEC);
  }
  draft.file = Descriptor(file);
  return draft;
}

bool put_in_place(const std::string& draft, const std::string& path) {
  if (rename(draft.c_str(), path.c_str()) == 0) return true;
  // A directory cannot be replaced, only moved aside. What is in it is its owner's, and stays.
  if (errno != EISDIR || renameat2(AT_FDCWD, draft.c_str(), AT_FDCWD, path.c_str(), RENAME_EXCHANGE) != 0)
    return false;
  rmdir(draft.c_str());
  return true;
}

}  // namespace hwtap::shm
