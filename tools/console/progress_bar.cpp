#include "tools/console/progress_bar.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string_view>

namespace rdmabench {
namespace {

constexpr const char* clear_line = "\r\033[K";

size_t width_of(std::FILE* terminal) {
  winsize size{};
  const bool known = ioctl(fileno(terminal), TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  return known ? size.ws_col : 80;
}

}  // namespace

std::string format_wait(double seconds) {
  const double whole = std::ceil(seconds);
  if (whole < 60) return fmt::format("{:.0f} s", whole);
  if (whole < 3600) return fmt::format("{:.0f} min {:02.0f} s", std::floor(whole / 60), std::fmod(whole, 60));
  return fmt::format("{:.0f} h {:02.0f} min", std::floor(whole / 3600),
                     std::floor(std::fmod(whole, 3600) / 60));
}

bool can_redraw(std::FILE* stream) {
  const char* kind = std::getenv("TERM");
  const char* plain = std::getenv("NO_COLOR");
  if (plain != nullptr && *plain != 0) return false;
  return isatty(fileno(stream)) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

ProgressBar::ProgressBar(std::FILE* terminal, uint64_t repetitions, TimeSource now)
    : terminal_(terminal),
      total_(repetitions),
      now_(std::move(now)),
      start_(now_()),
      next_drawing_(start_),
      logged_at_(start_) {}

void ProgressBar::drop_repetitions(uint64_t count) {
  total_ -= std::min(count, total_);
}

std::optional<Duration> ProgressBar::time_left() const {
  if (done_ == 0) return std::nullopt;
  const auto to_do = static_cast<double>(total_ - std::min(done_, total_));
  return std::chrono::round<Duration>((now_() - start_) * to_do / static_cast<double>(done_));
}

std::string ProgressBar::line(size_t width) const {
  constexpr size_t shortest_bar = 5;
  constexpr size_t longest_bar = 50;
  // The bar keeps its length as the text beside it changes.
  constexpr size_t room_for_text = std::string_view("[] 100%, 100 h 00 min left").size();
  const auto done_of = [&](uint64_t whole) { return done_ >= total_ ? whole : whole * done_ / total_; };
  std::string text = fmt::format("{:3}%", done_of(100));
  if (const auto left = time_left()) text += fmt::format(", {} left", format_wait(to_seconds(*left)));
  if (width >= room_for_text + shortest_bar) {
    const size_t length = std::min(width - room_for_text, longest_bar);
    text = fmt::format("[{:-<{}}] {}", std::string(done_of(length), '#'), length, text);
  }
  return text.substr(0, width);
}

void ProgressBar::draw() {
  const Deadline now = now_();
  if (now < next_drawing_) return;
  next_drawing_ = now + std::chrono::milliseconds(100);
  // Writing in the last column makes some terminals wrap.
  std::fputs((clear_line + line(width_of(terminal_) - 1)).c_str(), terminal_);
  std::fflush(terminal_);
  visible_ = true;
}

void ProgressBar::log() {
  if (done_ == 0 || done_ >= total_) return;
  const Deadline now = now_();
  const uint64_t tenths = 10 * done_ / total_;
  if (now < logged_at_ + std::chrono::seconds(tenths > logged_tenths_ ? 1 : 60)) return;
  logged_at_ = now;
  logged_tenths_ = tenths;
  std::fputs(fmt::format("progress: {}% ({} of {} {}), {} left\n", 100 * done_ / total_, done_, total_, unit_,
                         format_wait(to_seconds(*time_left())))
                 .c_str(),
             terminal_);
  std::fflush(terminal_);
}

void ProgressBar::erase() {
  if (!visible_) return;
  std::fputs(clear_line, terminal_);
  std::fflush(terminal_);
  visible_ = false;
}

}  // namespace rdmabench
