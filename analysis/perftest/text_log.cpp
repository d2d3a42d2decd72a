// perftest's terminal output, a line at a time.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "analysis/perftest/log.hpp"
#include "analysis/perftest/table.hpp"
#include "common/text.hpp"

namespace rdmabench::perftest {
namespace {

using Words = std::vector<std::string>;

bool mentions(std::string_view line, std::string_view phrase) {
  return line.find(phrase) != std::string_view::npos;
}

// Without what a terminal, a web page or a Markdown table adds: colours, no-break spaces, bars.
std::string plain_line(std::string_view line) {
  std::string plain;
  for (size_t at = 0; at < line.size(); ++at) {
    if (line.substr(at).starts_with("\x1b[")) {
      for (at += 2; at < line.size() && line[at] < '@';) ++at;
    } else if (line.substr(at).starts_with("\xc2\xa0")) {
      plain += ' ';
      ++at;
    } else {
      plain += line[at] == '|' && trim(line).starts_with('|') ? ' ' : line[at];
    }
  }
  return plain;
}

// A line has up to two of "Some key : value".
Fields banner_fields(std::string_view line) {
  // "recvpostlist" comes before "postlist", with which it ends.
  static constexpr std::array<std::string_view, 22> keys = {"dualport",       "device",
                                                            "numberofqps",    "transporttype",
                                                            "connectiontype", "usingsrq",
                                                            "pcierelaxorder", "ibvwrapi",
                                                            "txdepth",        "recvpostlist",
                                                            "postlist",       "rxdepth",
                                                            "cqmoderation",   "mtu",
                                                            "linktype",       "gidindex",
                                                            "maxinlinedata",  "outstandreads",
                                                            "rdmacmqps",      "userocmmemory",
                                                            "usemusamemory",  "tos"};
  Fields fields;
  const Words pieces = split(line, ':');
  for (size_t index = 0; index + 1 < pieces.size(); ++index) {
    const std::string before = key_of(pieces[index]);
    const auto* key = std::ranges::find_if(keys, [&](std::string_view one) { return before.ends_with(one); });
    const Words after = words_of(pieces[index + 1]);
    if (key != keys.end() && !after.empty()) fields.emplace(*key, after.front());
  }
  if (mentions(line, "Test with events")) fields["testwithevents"] = "on";
  return fields;
}

bool reports_error(const std::string& line) {
  const std::string lower = lower_case(line);
  return std::ranges::any_of(
      std::array{"fail", "error", "unable to", "couldn't", "cannot ", "did not get", "no ib devices",
                 "not found", "segmentation fault", "killed", "aborted", "terminated"},
      [&](const char* phrase) { return mentions(lower, phrase); });
}

// --output prints "%lf".
bool is_bare_figure(const Words& words) {
  return words.size() == 1 && words[0].size() > 7 && words[0].find('.') == words[0].size() - 7 &&
         to_number(words[0]);
}

class TextReader {
 public:
  TextReader(const std::string& file, Log& log) : file_(file), log_(log) {}

  void read(const std::string& line, bool is_cut_off) {
    ++line_;
    const Words words = words_of(line);
    if (words.empty() || read_title(line) || read_header(words) || read_rows(words, is_cut_off)) return;
    if (auto command = parse_command(words)) {
      command_ = std::move(command);
      commanded_anew_ = true;
    } else if (is_bare_figure(words)) {
      read_bare_figure(words[0]);
    } else if (!read_address(words) && !read_fields(line)) {
      read_remark(line);
    }
  }

 private:
  enum class Stage { nothing, banner, addresses, table, table_closed };

  Run& run() { return log_.runs.back(); }

  // A command stands for every run after it that it could have made: both ends', or a loop's.
  void begin_run(const std::optional<Test>& title, const std::string& kind) {
    // One end's banner may come late, among the other's rows.
    if (stage_ != Stage::table || commanded_anew_ || title != run().test) header_.reset();
    log_.runs.push_back(
        {.file = file_, .line = line_, .test = title, .fields = std::exchange(preamble_, {})});
    run().awaited_client = std::exchange(awaiting_client_, false);
    if (command_ &&
        ((title && title->op != command_->test.op) || (!kind.empty() && kind != command_->test.kind)))
      command_.reset();
    if (command_) run().fields.insert(command_->extras.begin(), command_->extras.end());
    if (command_ && !title) {
      run().test = command_->test;
      run().fields.insert(command_->banner.begin(), command_->banner.end());
      run().fields["command"] = "seen";
    }
    stage_ = Stage::banner;
    commanded_anew_ = false;
    missed_header_ = false;
    direction_.clear();
  }

  // Both ends print their banners before either prints an address.
  bool read_title(const std::string& line) {
    const auto title = parse_title(line);
    if (!title) return false;
    const bool is_other_end =
        stage_ == Stage::banner && run().test == title && run().errors.empty() && !commanded_anew_;
    if (!is_other_end) begin_run(title, title->kind);
    ++run().banners;
    return true;
  }

  bool read_header(const Words& words) {
    auto header = parse_header(words);
    if (!header) return false;
    const std::string kind = header->kind();
    const bool is_other_test =
        stage_ != Stage::nothing && run().test && !run().test->kind.empty() && run().test->kind != kind;
    if (stage_ == Stage::nothing || is_other_test || (commanded_anew_ && stage_ >= Stage::table))
      begin_run(std::nullopt, kind);
    // Whatever came since the banner began was this run's, or its other end's.
    run().fields.merge(std::exchange(preamble_, {}));
    awaiting_client_ = false;
    header_ = std::move(header);
    stage_ = Stage::table;
    rows_before_header_ = run().rows.size();
    return true;
  }

  bool read_rows(const Words& all, bool is_cut_off) {
    if (!header_) {
      if (all.size() >= 4 && resembles_row(all) && !std::exchange(missed_header_, true))
        complain("these numbers have no header above them; paste perftest's '#bytes ...' line with its rows");
      return false;
    }
    const auto words = std::span(all).subspan(std::min(header_->prefix_words, all.size()));
    std::vector<Row> rows = parse_rows(*header_, words);
    if (rows.empty()) rows = parse_rows(*header_, all);
    if (!rows.empty() && is_cut_off && lacks_decimals(*header_, all.back())) {
      complain("the file is truncated in this row, which is left out");
      rows.pop_back();
    } else if (rows.empty()) {
      if (stage_ != Stage::table || !resembles_row(words)) return false;
      complain(fmt::format("this row is left out: it does not have the header's {} numbers",
                           header_->columns.size()));
    }
    for (Row& row : rows) {
      row.line = line_;
      row.direction = direction_;
      run().rows.push_back(std::move(row));
      run().died = false;
    }
    return true;
  }

  void read_bare_figure(const std::string& word) {
    const bool continues = stage_ != Stage::nothing && !commanded_anew_ && !run().rows.empty() &&
                           run().rows.back().values.contains("number");
    if (stage_ == Stage::table && !commanded_anew_) return;
    if (!continues) begin_run(std::nullopt, "");
    run().rows.push_back({.line = line_, .values = {{"number", *to_number(word)}}});
    stage_ = Stage::table_closed;
  }

  bool read_address(const Words& words) {
    if (stage_ != Stage::banner && stage_ != Stage::addresses) return false;
    bool found = false;
    for (size_t index = 0; index + 1 < words.size(); ++index) {
      const std::string& next = words[index + 1];
      if (words[index] == "remote" && next == "address:") run().saw_remote = true;
      if (words[index] == "PSN") run().psns.insert(key_of(next));
      if (words[index] == "LID") add_once(run().lids, key_of(next));
      if (words[index] == "GID:") add_once(run().gids, next);
      found = found || next == "address:" || words[index] == "GID:";
    }
    if (found && !run().psns.empty()) stage_ = Stage::addresses;
    return found;
  }

  bool read_fields(const std::string& line) {
    const Fields fields = banner_fields(line);
    const bool opens_banner = fields.contains("dualport") || fields.contains("numberofqps");
    if (stage_ != Stage::banner && !opens_banner) return false;
    if (stage_ != Stage::banner) begin_run(std::nullopt, "");
    for (const auto& [key, value] : fields) {
      // There is no telling which of two ends a line is from.
      const bool ends_differ = run().banners > 1 && (key == "device" || key == "gidindex") &&
                               run().fields.contains(key) && run().field(key) != value;
      run().fields[key] = ends_differ ? "" : value;
    }
    return !fields.empty();
  }

  void read_remark(const std::string& line) {
    if (mentions(line, "Waiting for client")) awaiting_client_ = true;
    if (mentions(line, "initializing CUDA")) preamble_["memory"] = "cuda";
    if (mentions(line, "SIMULATED NIC")) preamble_["simulated"] = "on";
    if (reports_error(line)) return read_error(line);
    if (stage_ == Stage::nothing) return;
    if (mentions(line, "Local results")) direction_ = "local";
    if (mentions(line, "Remote results")) direction_ = "remote";
    if (mentions(line, "#, cycles")) run().fields["clock"] = "cycles";
    if (mentions(line, "#, usec")) run().fields["clock"] = "usec";
    if (mentions(line, "Conflicting CPU frequency"))
      add_once(run().doubts, "perftest found conflicting CPU frequencies, so its clock may be off");
    if (stage_ == Stage::table && mentions(line, "-----") && run().rows.size() > rows_before_header_)
      stage_ = Stage::table_closed;
    // Another program's table may follow, with numbers that would fit.
    if (stage_ == Stage::table_closed && trim(line).starts_with('#') && words_of(line).size() > 2) {
      header_.reset();
      missed_header_ = true;
    }
  }

  void read_error(const std::string& line) {
    constexpr size_t most_errors = 4;
    if (commanded_anew_ && stage_ != Stage::banner && stage_ != Stage::table) begin_run(std::nullopt, "");
    if (stage_ == Stage::nothing) return;
    if (run().errors.size() < most_errors) add_once(run().errors, fmt::format("{:.200}", trim(line)));
    run().died = run().died || stage_ == Stage::table;
  }

  void complain(const std::string& problem) {
    log_.problems.push_back(place_of(file_, line_) + ": " + problem);
  }

  const std::string& file_;
  Log& log_;
  size_t line_ = 0;
  Stage stage_ = Stage::nothing;
  std::optional<Header> header_;
  size_t rows_before_header_ = 0;
  bool missed_header_ = false;
  std::string direction_;

  // What comes before a run's banner.
  std::optional<Command> command_;
  bool commanded_anew_ = false;
  bool awaiting_client_ = false;
  Fields preamble_;
};

}  // namespace

void read_text_runs(std::string_view text, const std::string& file, Log& log) {
  TextReader reader(file, log);
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find('\n', start), text.size());
    const bool is_cut_off = end == text.size() && std::isspace(static_cast<unsigned char>(text.back())) == 0;
    reader.read(plain_line(text.substr(start, end - start)), is_cut_off);
    start = end + 1;
  }
}

}  // namespace rdmabench::perftest
