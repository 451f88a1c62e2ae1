// The terminal, through ncurses. The destructor restores its settings.
#pragma once

#include <csignal>

#include "consumers/tools/top/page.hpp"

namespace hwtap::top {

// What a key asks for. A key that asks for nothing still has the screen drawn again.
struct KeyAction {
  bool quits = false;
  int page_number = 0;  // from 1
  int pages = 0;        // to move by, as are the next two; negative is back
  int screens = 0;
  int lines = 0;
};

class Terminal {
 public:
  // Throws if TERM names no terminal that can place its cursor.
  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  static int rows();
  static int columns();
  bool unicode() const { return unicode_; }

  void put(int row, const Line& line) const;
  static void show();

  // Waits for a key, and returns nothing at the deadline. An ending signal, or a terminal that has gone,
  // quits.
  std::optional<KeyAction> await(std::int64_t deadline_ns) const;

 private:
  void* screen_ = nullptr;
  bool unicode_;
  bool colours_ = false;
  bool has_keyboard_;
  sigset_t open_mask_{};
};

}  // namespace hwtap::top
