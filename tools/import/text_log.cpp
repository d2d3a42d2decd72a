// perftest's terminal output, a line at a time.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include <span>
#include "common/text.hpp"
#include "tools/import/log.hpp"
#include "tools/import/notes.hpp"
#include "tools/import/plain_lines.hpp"
#include "tools/import/table.hpp"

namespace rdmabench::perftest {
namespace {

using Words = std::vector<std::string>;

bool mentions(std::string_view line, std::string_view phrase) {
  return line.find(phrase) != std::string_view::npos;
}

// The GPU that perftest says it uses, and where that is.
void note_gpu(const std::string& line, Fields& fields) {
  const Words words = words_of(line);
  if (mentions(line, "initializing CUDA")) fields["memory"] = "cuda";
  if (mentions(line, "CUDA device") && mentions(line, "PCIe address is") && words.size() >= 7)
    fields["busof" + key_of(words[words.size() - 5])] = words.back();
  if (mentions(line, "Picking device No.") || mentions(line, "Picking GPU number")) {
    // Of two runs whose lines are mixed, neither's.
    const bool differs = fields.contains("cudadevice") && fields["cudadevice"] != words.back();
    fields["cudadevice"] = differs ? "" : words.back();
    fields["gpubus"] = differs ? "" : fields["busof" + words.back()];
    std::erase_if(fields, [](const auto& field) { return field.first.starts_with("busof"); });
  }
  if (const size_t at = line.find("ROCm Device with ID: "); at != std::string::npos)
    fields["rocmdevice"] = line.substr(line.find(':', at) + 2, 8);
}

// A line has up to two of "Some key : value".
Fields banner_fields(std::string_view line) {
  // "recvpostlist" comes before "postlist", with which it ends.
  static constexpr std::array<std::string_view, 24> keys = {
      "dualport",       "device",        "numberofqps",    "transporttype",
      "connectiontype", "usingsrq",      "pcierelaxorder", "ibvwrapi",
      "txdepth",        "recvpostlist",  "postlist",       "rxdepth",
      "cqmoderation",   "mtu",           "linktype",       "gidindex",
      "maxinlinedata",  "outstandreads", "rdmacmqps",      "userocmmemory",
      "usemusamemory",  "tos",           "dcsnumstreams",  "dcsactivenumstreams"};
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

bool is_quote_mark(const std::string& word) {
  return word.find_first_not_of('>') == std::string::npos;
}

bool starts_with_test(const Words& words) {
  const auto first =
      std::ranges::find_if(words, [](const std::string& word) { return !key_of(word).empty(); });
  return first != words.end() && (parse_program(*first) || !op_in_label({first, 1}).empty());
}

// --output prints "%lf".
bool is_bare_figure(const Words& words) {
  const std::string& last = words.back();
  return std::all_of(words.begin(), words.end() - 1, is_quote_mark) && last.size() > 7 &&
         last.find('.') == last.size() - 7 && to_number(last);
}

class TextReader {
 public:
  TextReader(const std::string& file, Log& log) : file_(file), log_(log) {}

  void read(const PlainLine& plain) {
    const std::string& line = plain.text;
    const Words words = words_of(line);
    line_ = plain.number;
    if (stage_ != Stage::nothing && mentions(line, "^C")) run().was_waited_for = true;
    if (completes_row(words, plain.is_cut_off)) return;
    if (words.empty() || read_title(line) || read_header(words) || read_rows(words, plain.is_cut_off)) return;
    if (auto command = parse_command(words)) {
      if (stage_ != Stage::nothing && !commanded_anew_ && (command_ ? command_ : command)->is_waited_for)
        run().was_waited_for = true;
      command_ = commanded_anew_ && command_ ? either_of(*command_, *command) : *command;
      commanded_anew_ = true;
      has_announced_gpu_ = false;
      label_.clear();
    } else if (is_bare_figure(words)) {
      read_bare_figure(words.back());
    } else if (!read_address(words) && !read_fields(line)) {
      read_remark(line);
    }
  }

  void finish() { completes_row({}, false); }

 private:
  enum class Stage { nothing, banner, addresses, table, table_closed };

  Run& run() { return log_.runs.back(); }

  // A command stands for every run after it that it could have made: both ends', or a loop's.
  void begin_run(const std::optional<Test>& title, const std::string& kind) {
    if (stage_ == Stage::table && !run().was_waited_for && header_)
      open_tables_.insert_or_assign(header_->columns.size(), std::pair(log_.runs.size() - 1, *header_));
    // One end's banner may come late, among the other's rows.
    if (stage_ != Stage::table || commanded_anew_ || title != run().test) header_.reset();
    log_.runs.push_back(
        {.file = file_, .line = line_, .test = title, .fields = std::exchange(preamble_, {})});
    run().awaited_client = std::exchange(awaiting_client_, false);
    const auto differ = [](const std::string& one, const std::string& other) {
      return !one.empty() && !other.empty() && one != other;
    };
    // Each run of one command announces its GPU, if one does.
    const bool lacks_gpu =
        std::exchange(has_announced_gpu_, run().fields.contains("memory")) && !has_announced_gpu_;
    if (command_ &&
        ((title && (lacks_gpu || differ(title->op, command_->test.op))) || differ(kind, command_->test.kind)))
      command_.reset();
    if (command_ && command_->extras.contains("renumbered")) run().fields.erase("cudadevice");
    if (command_) run().fields.insert(command_->extras.begin(), command_->extras.end());
    if (command_ && !title) {
      run().test = command_->test;
      run().fields.insert(command_->banner.begin(), command_->banner.end());
      run().fields["command"] = "seen";
    }
    stage_ = Stage::banner;
    commanded_anew_ = is_superseded_ = false;
    missed_header_ = false;
    direction_.clear();
    if (title) label_.clear();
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
    if (stage_ == Stage::nothing || is_other_test || is_superseded_ ||
        (commanded_anew_ && stage_ >= Stage::table))
      begin_run(std::nullopt, kind);
    // Whatever came since the banner began was this run's, or its other end's.
    for (const auto& [key, value] : std::exchange(preamble_, {})) {
      const auto [known, is_new] = run().fields.emplace(key, value);
      if (!is_new && known->second != value) known->second = run().banners > 1 ? "" : value;
    }
    ++block_;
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
    if (rows.empty() && !is_cut_off && read_row_of_open_table(all)) return true;
    if (!rows.empty() && is_cut_off && lacks_decimals(*header_, all.back())) {
      complain("the file is truncated in this row, which is left out");
      rows.pop_back();
    } else if (rows.empty()) {
      if (stage_ != Stage::table || !resembles_row(words)) return false;
      part_of_row_ = {line_, {words.begin(), words.end()}};
    }
    if (!rows.empty()) add_rows(std::move(rows), all);
    return true;
  }

  // A bandwidth test and a latency test may run at once, and a row's width tells whose it is.
  bool read_row_of_open_table(const Words& words) {
    const auto table = open_tables_.find(words.size());
    if (table == open_tables_.end()) return false;
    const auto& [owner, header] = table->second;
    std::vector<Row> rows = header.kind() == header_->kind() ? std::vector<Row>{} : parse_rows(header, words);
    for (Row& row : rows) {
      row.line = line_;
      row.block = block_;
      log_.runs[owner].rows.push_back(row);
    }
    return !rows.empty();
  }

  // A mail may have wrapped the row on the line before.
  bool completes_row(Words words, bool is_cut_off) {
    if (!part_of_row_) return false;
    auto [line, whole] = *std::exchange(part_of_row_, std::nullopt);
    std::erase_if(words, is_quote_mark);
    // The columns after the counts have decimals, unlike the start of a next row.
    const bool goes_on = !words.empty() && !to_unsigned(words.front()) &&
                         !(is_cut_off && lacks_decimals(*header_, words.back()));
    whole.insert(whole.end(), words.begin(), words.end());
    if (goes_on && whole.size() < header_->columns.size() &&
        std::ranges::all_of(words, [](const std::string& word) { return to_number(word).has_value(); })) {
      part_of_row_ = {line, whole};
      return true;
    }
    const size_t line_now = std::exchange(line_, line);
    std::vector<Row> rows =
        goes_on && whole.size() == header_->columns.size() ? parse_rows(*header_, whole) : std::vector<Row>{};
    const bool is_whole = !rows.empty();
    if (is_whole) {
      add_rows(std::move(rows), whole);
    } else {
      complain(fmt::format("this row is left out: it does not have the header's {} numbers",
                           header_->columns.size()));
    }
    line_ = line_now;
    return is_whole;
  }

  void add_rows(std::vector<Row> rows, const Words& words) {
    const std::span names(words.begin(), std::ranges::find_if(words, [](const std::string& word) {
                            return to_number(word).has_value();
                          }));
    const std::string device = run().banners > 0 ? "" : device_among(names);
    if (is_superseded_ || (!device.empty() && device != run().field("device") && !run().rows.empty())) {
      const auto header = header_;
      begin_run(std::nullopt, header->kind());
      header_ = header;
      stage_ = Stage::table;
      rows_before_header_ = 0;
    }
    if (!device.empty()) run().fields["device"] = device;
    const bool has_banner = run().banners > 0;
    std::string op = has_banner ? "" : label_;
    if (const std::string own = op_in_label(names); !own.empty() && !has_banner) op = own;
    for (const std::string& word : words) {
      // A program's name does not tell an atomic's kind or immediate data, which a banner does.
      if (const auto program = to_number(word) || has_banner ? std::nullopt : parse_program(word))
        op = program->op;
    }
    for (Row& row : rows) {
      row.line = line_;
      row.direction = direction_;
      row.op = op;
      row.block = block_;
      run().rows.push_back(std::move(row));
      run().died = false;
    }
  }

  // Notes that name another test end what a command or a banner proves about the tables after them.
  void read_note(const Words& words) {
    const bool has_rows = stage_ != Stage::nothing && !run().rows.empty();
    const bool is_within_output =
        stage_ != Stage::nothing && stage_ != Stage::table_closed && run().banners > 0;
    if (is_job_notice(words) || (is_within_output && !(has_rows && starts_with_test(words)))) return;
    const auto test = commanded_anew_ && command_ ? command_->test
                      : stage_ != Stage::nothing  ? run().test
                                                  : std::nullopt;
    if (test && !test->op.empty() && names_other_test(words, *test)) {
      command_.reset();
      commanded_anew_ = false;
      if (stage_ != Stage::nothing) is_superseded_ = true;
    }
    for (const auto& [key, named] :
         {std::pair{"device", device_among(words)}, {"connectiontype", transport_among(words)}}) {
      if (!has_rows || commanded_anew_ || named.empty() || run().field(key).empty() ||
          named == run().field(key))
        continue;
      if (command_) command_->banner.erase(key);
      is_superseded_ = true;
    }
    if (std::ranges::any_of(words, [](const std::string& word) { return !key_of(word).empty(); }))
      label_ = op_in_label(words);
  }

  void read_bare_figure(const std::string& word) {
    const bool continues = stage_ != Stage::nothing && !commanded_anew_ && !is_superseded_ &&
                           !run().rows.empty() && run().rows.back().values.contains("number");
    if (stage_ == Stage::table && !commanded_anew_) return;
    if (!continues) begin_run(std::nullopt, "");
    run().rows.push_back({.line = line_, .values = {{"number", *to_number(word)}}});
    stage_ = Stage::table_closed;
  }

  bool read_address(const Words& words) {
    const bool awaits_another = stage_ == Stage::table && run().banners > 1 && run().rows.empty();
    if (stage_ != Stage::banner && stage_ != Stage::addresses && !awaits_another) return false;
    bool found = false;
    for (size_t index = 0; index + 1 < words.size(); ++index) {
      const std::string& next = words[index + 1];
      if (words[index] == "remote" && next == "address:") run().saw_remote = true;
      if (words[index] == "PSN") run().psns.insert(key_of(next));
      if (words[index] == "LID") add_once(run().lids, key_of(next));
      if (words[index] == "GID:") add_once(run().gids, next);
      found = found || next == "address:" || words[index] == "GID:";
    }
    if (found && !run().psns.empty() && !awaits_another) stage_ = Stage::addresses;
    return found;
  }

  bool read_fields(const std::string& line) {
    const Fields fields = banner_fields(line);
    const bool opens_banner = fields.contains("dualport") || fields.contains("numberofqps");
    if (stage_ != Stage::banner && !opens_banner) return false;
    if (stage_ != Stage::banner) begin_run(std::nullopt, "");
    for (const auto& [key, value] : fields) {
      // There is no telling which of two ends a line is from.
      const bool ends_differ = run().banners > 1 && run().fields.contains(key) && run().field(key) != value;
      if (ends_differ) run().disputed.insert(key);
      run().fields[key] = ends_differ && (key == "device" || key == "gidindex") ? "" : value;
    }
    return !fields.empty();
  }

  void read_remark(const std::string& line) {
    if (mentions(line, "Waiting for client")) awaiting_client_ = true;
    note_gpu(line, preamble_);
    if (mentions(line, "SIMULATED NIC")) preamble_["simulated"] = "on";
    const Words words = words_of(line);
    const bool may_be_heading =
        stage_ != Stage::nothing && !run().rows.empty() && !commanded_anew_ && trim(line).ends_with(':');
    if (reports_error(line) && !may_be_heading) return read_error(line);
    read_note(words);
    if (stage_ == Stage::nothing) return;
    if (mentions(line, "-----")) ++block_;
    if (mentions(line, "Local results")) direction_ = "local";
    if (mentions(line, "Remote results")) direction_ = "remote";
    if (mentions(line, "#, cycles")) run().fields["clock"] = "cycles";
    if (mentions(line, "#, usec")) run().fields["clock"] = "usec";
    if (mentions(line, "Conflicting CPU frequency"))
      add_once(run().warnings, "perftest found conflicting CPU frequencies, so its clock may be off");
    if (stage_ == Stage::table && mentions(line, "-----") && run().rows.size() > rows_before_header_)
      stage_ = Stage::table_closed;
    // Another program's table may follow, with numbers that would fit.
    if (stage_ == Stage::table_closed && trim(line).starts_with('#') && words.size() > 2) {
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
  size_t block_ = 0;
  std::optional<std::pair<size_t, Words>> part_of_row_;  // with its line
  std::string label_;                                    // the operation that a note gives the rows below it
  bool is_superseded_ = false;                           // the run is, by such a note

  std::map<size_t, std::pair<size_t, Header>> open_tables_;  // by width: earlier runs that may print more

  // What comes before a run's banner.
  std::optional<Command> command_;
  bool commanded_anew_ = false;
  bool has_announced_gpu_ = false;  // the last run of that command has
  bool awaiting_client_ = false;
  Fields preamble_;
};

}  // namespace

void read_text_runs(std::string_view text, const std::string& file, Log& log) {
  TextReader reader(file, log);
  for (const PlainLine& line : plain_lines(text)) reader.read(line);
  reader.finish();
}

}  // namespace rdmabench::perftest
