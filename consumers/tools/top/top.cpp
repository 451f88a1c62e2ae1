#include "consumers/tools/top/top.hpp"

#include <fmt/chrono.h>

#include <algorithm>

#include "consumers/render/units.hpp"
#include "consumers/tools/top/pages.hpp"
#include "consumers/tools/top/terminal.hpp"
#include "shm/clock.hpp"

namespace hwtap::top {
namespace {

using Key = Terminal::Key;

constexpr const char* kDeadEngine = "STALE: the engine is not answering";

// A new engine has rates by then.
constexpr std::int64_t kFirstIntervalNs = 600'000'000;

std::string card_of(Snapshot& snapshot, const Options& options) {
  return options.card ? find_card(snapshot, *options.card) : "";
}

class Browser {
 public:
  Browser(Snapshot& snapshot, std::string card)
      : snapshot_(snapshot), card_(std::move(card)), shown_(card_.empty() ? 0 : kFpgaPage) {}

  void run(std::int64_t interval_ns) {
    std::int64_t deadline_ns = monotonic_ns() + std::min(interval_ns, kFirstIntervalNs);
    for (;;) {
      draw();
      const Terminal::Press press = terminal_.await(deadline_ns);
      if (press.key == Key::quit) return;
      obey(press);
      if (press.key != Key::none && monotonic_ns() < deadline_ns) continue;
      snapshot_.advance();
      updated_ = std::time(nullptr);
      deadline_ns += interval_ns;
      // After a stop, or if a frame takes longer than the interval.
      if (deadline_ns < monotonic_ns()) deadline_ns = monotonic_ns() + interval_ns;
    }
  }

 private:
  void obey(Terminal::Press press) {
    std::size_t& first = first_lines_.at(shown_);
    switch (press.key) {
      case Key::next_page:
        shown_ = (shown_ + 1) % kPages.size();
        break;
      case Key::previous_page:
        shown_ = (shown_ + kPages.size() - 1) % kPages.size();
        break;
      case Key::digit:
        shown_ = press.digit <= std::ssize(kPages) ? press.digit - 1 : shown_;
        break;
      case Key::up:
        first -= std::min<std::size_t>(first, 1);
        break;
      case Key::down:
        ++first;
        break;
      case Key::page_up:
        first -= std::min(first, room_);
        break;
      case Key::page_down:
        first += room_;
        break;
      case Key::home:
        first = 0;
        break;
      case Key::end:
        first = SIZE_MAX / 4;
        break;
      default:
        break;
    }
  }

  // Scrolls back if the page has less than was asked for.
  Page lay_out(std::size_t rows) {
    for (std::size_t& first = first_lines_.at(shown_);;) {
      Page page({Terminal::columns(), first, rows, terminal_.unicode()});
      kPages.at(shown_).draw({snapshot_, page, card_});
      room_ = rows - std::min(rows, page.pinned());
      const std::size_t lines = page.lines().size() - page.pinned();
      const std::size_t last_first = lines - std::min(lines, room_);
      if (first <= last_first) return page;
      first = last_first;
    }
  }

  Line title() const {
    Line line(terminal_.unicode());
    for (std::size_t i = 0; i < kPages.size(); ++i) {
      const std::string name = fmt::format("{} {}", i + 1, kPages.at(i).title);
      if (i == shown_)
        line.heading('[' + name + ']');
      else
        line.text(' ' + name + ' ', 0, Style::faint);
    }
    return line.tab(Terminal::columns() - 9).text(fmt::format("{:%T}", render::local_time(updated_)));
  }

  Line footer(const Page& page) const {
    Line line(terminal_.unicode());
    if (!snapshot_.reader().alive())
      line.text(kDeadEngine, 0, Style::alarm).text(" q quits", 0, Style::faint);
    else
      line.text("q quits   1-6 or Tab changes page   arrows scroll", 0, Style::faint);
    const std::size_t first = first_lines_.at(shown_);
    const std::size_t lines = page.lines().size() - page.pinned();
    if (lines <= room_) return line;
    const std::string place = fmt::format("lines {}-{} of {}", first + 1, first + room_, lines);
    return line.tab(Terminal::columns() - static_cast<int>(place.size()) - 1).text(place);
  }

  void draw() {
    const auto rows = static_cast<std::size_t>(std::max(Terminal::rows() - 2, 1));
    const Page page = lay_out(rows);
    terminal_.put(0, title());
    for (std::size_t row = 0; row < rows; ++row) {
      const std::size_t index = row < page.pinned() ? row : row + first_lines_.at(shown_);
      terminal_.put(static_cast<int>(row) + 1,
                    index < page.lines().size() ? page.lines()[index] : Line(false));
    }
    terminal_.put(static_cast<int>(rows) + 1, footer(page));
    Terminal::show();
  }

  Snapshot& snapshot_;
  std::string card_;
  Terminal terminal_;
  std::size_t shown_;
  std::array<std::size_t, kPages.size()> first_lines_{};
  std::size_t room_ = 0;  // for lines that scroll
  std::time_t updated_ = std::time(nullptr);
};

}  // namespace

std::string plain_text(stream::Attachment& reader, const Options& options) {
  Snapshot snapshot(reader);
  const std::string card = card_of(snapshot, options);
  stream::Observer(reader).await_rates(reader.list(model::Pattern(card.empty() ? "*" : "xrt.*")));
  snapshot.advance();
  std::string text = reader.alive() ? "" : std::string(kDeadEngine) + '\n';
  for (std::size_t i = 0; i < kPages.size(); ++i) {
    if (!card.empty() && i != kFpgaPage) continue;
    Page page({});
    kPages.at(i).draw({snapshot, page, card});
    text += fmt::format("{}{:=<80}\n", text.empty() ? "" : "\n", fmt::format("== {} ", kPages.at(i).title));
    for (const Line& line : page.lines()) text += line.plain() + '\n';
  }
  return text;
}

void run_on_terminal(stream::Attachment& reader, const Options& options) {
  Snapshot snapshot(reader);
  Browser(snapshot, card_of(snapshot, options)).run(options.interval.count());
}

}  // namespace hwtap::top
