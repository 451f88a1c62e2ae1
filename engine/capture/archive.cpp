#include "engine/capture/archive.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hwtap::engine {

Archive::Archive(std::string path, std::string top)
    : path_(std::move(path)),
      top_(std::move(top)),
      umask_(umask(0)),
      file_(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) {
  umask(umask_);
  if (!file_)
    throw std::runtime_error("cannot create " + quote(path_) + ": " + error_text(errno) +
                             "; choose another name");
}

Archive::~Archive() {
  if (!whole_) unlink(path_.c_str());
}

void Archive::write(const Tree& tree, bool is_private) {
  const std::unique_ptr<archive, decltype(&archive_write_free)> tar(archive_write_new(), archive_write_free);
  const auto check = [&](la_ssize_t result) {
    if (result >= ARCHIVE_WARN && result != ARCHIVE_RETRY) return;
    throw std::runtime_error("cannot write " + quote(path_) + ": " + error_text(archive_errno(tar.get())));
  };
  check(archive_write_add_filter_gzip(tar.get()));
  check(archive_write_set_format_gnutar(tar.get()));
  check(archive_write_open_fd(tar.get(), file_.get()));
  for (const auto& [path, node] : tree) {
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                              archive_entry_free);
    const bool is_file = node.type == Node::Type::file;
    archive_entry_copy_pathname(entry.get(), (top_ + '/' + path).c_str());
    archive_entry_set_mode(entry.get(), is_file                         ? AE_IFREG | 0644
                                        : node.type == Node::Type::link ? AE_IFLNK | 0777
                                                                        : AE_IFDIR | 0755);
    archive_entry_set_mtime(entry.get(), std::time(nullptr), 0);
    archive_entry_set_size(entry.get(), is_file ? std::ssize(node.content) : 0);
    if (node.type == Node::Type::link) archive_entry_copy_symlink(entry.get(), node.content.c_str());
    check(archive_write_header(tar.get(), entry.get()));
    if (is_file) check(archive_write_data(tar.get(), node.content.data(), node.content.size()));
  }
  check(archive_write_close(tar.get()));
  whole_ = true;
  if (!is_private) fchmod(file_.get(), 0666 & ~umask_);
}

}  // namespace hwtap::engine
