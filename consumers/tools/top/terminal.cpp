#include "consumers/tools/top/terminal.hpp"

#include <langinfo.h>
#include <poll.h>

#include <climits>
#include <clocale>
#include <cstring>

#include "base/signals.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "consumers/render/table.hpp"

// ncurses' macros, such as erase and move, have the names of standard functions.
#define NCURSES_NOMACROS
#include <curses.h>

// NOLINTBEGIN(concurrency-mt-unsafe): this program has one thread
namespace hwtap::top {
namespace {

volatile std::sig_atomic_t told_to_end = 0;
extern "C" void note_ending(int /*signal*/) { told_to_end = 1; }

bool locale_is_utf8() {
  (void)std::setlocale(LC_CTYPE, "");
  return std::strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
}

attr_t attributes_of(Style style, bool colours) {
  if (style == Style::heading) return A_BOLD;
  if (style == Style::faint) return A_DIM;
  if (style == Style::plain) return A_NORMAL;
  const attr_t weight = style == Style::alarm ? A_BOLD : A_NORMAL;
  return colours ? weight | COLOR_PAIR(static_cast<int>(style)) : weight;
}

KeyAction action_of(int key) {
  if (key == 'q' || key == 'Q') return {.quits = true};
  if (key >= '1' && key <= '9') return {.page_number = key - '0'};
  if (key == '\t' || key == KEY_RIGHT) return {.pages = 1};
  if (key == KEY_BTAB || key == KEY_LEFT) return {.pages = -1};
  if (key == ' ' || key == KEY_NPAGE) return {.screens = 1};
  if (key == KEY_PPAGE) return {.screens = -1};
  if (key == 'j' || key == KEY_DOWN) return {.lines = 1};
  if (key == 'k' || key == KEY_UP) return {.lines = -1};
  if (key == 'G' || key == KEY_END) return {.lines = INT_MAX};
  if (key == 'g' || key == KEY_HOME) return {.lines = -INT_MAX};
  if (key == 'L' - '@') clearok(curscr, true);  // Ctrl-L
  return {};
}

}  // namespace

Terminal::Terminal() : unicode_(locale_is_utf8()), has_keyboard_(isatty(STDIN_FILENO) != 0) {
  // Signals are let in only during a wait, so that none is missed just before one.
  const sigset_t held = signal_set({SIGINT, SIGTERM, SIGHUP, SIGWINCH});
  for (const int ending : {SIGINT, SIGTERM, SIGHUP}) (void)std::signal(ending, note_ending);
  pthread_sigmask(SIG_BLOCK, &held, &open_mask_);
  screen_ = newterm(nullptr, stdout, stdin);
  if (screen_ == nullptr || tigetstr("cup") == nullptr) {
    if (screen_ != nullptr) endwin();
    const char* name = std::getenv("TERM");
    throw std::runtime_error("TERM is " + quote(name == nullptr ? "" : name) +
                             ", which is no terminal that can show this; set it, or use --once");
  }
  cbreak();
  noecho();
  curs_set(0);
  keypad(stdscr, true);
  nodelay(stdscr, true);
  set_escdelay(50);
  const char* no_colour = std::getenv("NO_COLOR");
  colours_ = has_colors() && (no_colour == nullptr || *no_colour == '\0');
  if (!colours_) return;
  start_color();
  use_default_colors();
  init_pair(static_cast<short>(Style::good), COLOR_GREEN, -1);
  init_pair(static_cast<short>(Style::warning), COLOR_YELLOW, -1);
  init_pair(static_cast<short>(Style::alarm), COLOR_RED, -1);
}

Terminal::~Terminal() {
  endwin();
  delscreen(static_cast<SCREEN*>(screen_));
}

int Terminal::rows() { return LINES; }
int Terminal::columns() { return COLS; }

void Terminal::put(int row, const Line& line) const {
  if (wmove(stdscr, row, 0) != OK) return;
  wclrtoeol(stdscr);
  int room = COLS;
  for (const Span& span : line.spans()) {
    const auto width = static_cast<int>(render::width_of(span.text));
    if (room <= 0 || (width > room && trim(span.text).empty())) return;
    wattrset(stdscr, static_cast<int>(attributes_of(span.style, colours_)));
    waddstr(stdscr, render::cut_to(span.text, room).c_str());
    room -= width;
  }
}

void Terminal::show() { wrefresh(stdscr); }

std::optional<KeyAction> Terminal::await(std::int64_t deadline_ns) const {
  for (bool hung_up = false;;) {
    if (told_to_end != 0 || hung_up) return KeyAction{.quits = true};
    // This is also where ncurses takes note of a new size.
    const int code = wgetch(stdscr);
    if (code == KEY_RESIZE || (code != ERR && has_keyboard_)) return action_of(code);
    const std::int64_t left_ns = deadline_ns - monotonic_ns();
    if (left_ns <= 0) return std::nullopt;
    const timespec left = to_timespec(left_ns);
    pollfd watched{has_keyboard_ ? STDIN_FILENO : STDOUT_FILENO,
                   static_cast<short>(has_keyboard_ ? POLLIN : 0), 0};
    hung_up =
        ppoll(&watched, 1, &left, &open_mask_) > 0 && (watched.revents & (POLLHUP | POLLERR | POLLNVAL)) != 0;
  }
}

}  // namespace hwtap::top
// NOLINTEND(concurrency-mt-unsafe)
