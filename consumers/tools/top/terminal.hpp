// The terminal, through ncurses. It is put back as it was when this ends.
#pragma once

#include <csignal>

#include "consumers/tools/top/page.hpp"

namespace hwtap::top {

class Terminal {
 public:
  enum class Key {
    none,
    quit,
    redraw,
    next_page,
    previous_page,
    up,
    down,
    page_up,
    page_down,
    home,
    end,
    digit
  };

  struct Press {
    Key key = Key::none;
    int digit = 0;
  };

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

  // Key::none at the deadline. An ending signal, or a terminal that has gone, is Key::quit.
  Press await(std::int64_t deadline_ns) const;

 private:
  void* screen_ = nullptr;
  bool unicode_;
  bool colours_ = false;
  bool has_keyboard_;
  sigset_t open_mask_{};
};

}  // namespace hwtap::top
