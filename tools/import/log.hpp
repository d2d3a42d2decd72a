#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// What a perftest log says, before any unit or name is settled. Every key is in the form of key_of(), in
// which the text's "TX depth" and the JSON's "TX_depth" are one.

namespace rdmabench::perftest {

using Fields = std::map<std::string, std::string>;

// A banner's title, or what a command line says in its place.
struct Test {
  std::string op;    // as --op has it
  std::string kind;  // "bw", "latency" or empty
  std::set<std::string> traits;

  bool operator==(const Test&) const = default;
};

struct Command {
  Test test;
  Fields banner;  // what the banner would say
  Fields extras;  // what no banner says
  bool names_server = false;
  bool is_waited_for = false;  // it was typed at a prompt, and not put in the background
};

struct Row {
  size_t line = 0;
  std::map<std::string, double> values;  // by column; "number" for one that stands alone
  std::string unit;                      // of the bandwidths or times, as the header has it
  std::string direction;                 // "local" or "remote" under --report-both
  std::string op;                        // where the row or a label above it names one
  size_t block = 0;                      // counts the rules and headers above it
};

// The output of one process, or of two whose lines are mixed.
struct Run {
  std::string file;
  size_t line = 0;
  std::optional<Test> test;
  int banners = 0;
  bool awaited_client = false;
  Fields fields;
  std::set<std::string> psns;      // drawn at random, so they identify the connection
  std::set<std::string> disputed;  // the fields in which its banners differ
  std::vector<std::string> lids;
  std::vector<std::string> gids;
  bool saw_remote = false;
  std::vector<Row> rows;
  bool died = false;            // an error ended its table
  bool was_waited_for = false;  // by a shell, or stopped with Ctrl-C, so that it had ended before the next
  bool has_other_end = false;   // earlier in the log, whose rows may be among its own
  bool overlaps = false;        // another run, with which it shares its rows
  std::vector<std::string> errors;
  std::vector<std::string> warnings;

  std::string field(const std::string& key) const;  // empty if there is none
  std::optional<int64_t> number(const std::string& key) const;
  bool has(const std::string& trait) const { return test && test->traits.contains(trait); }
};

struct Log {
  std::vector<Run> runs;
  std::vector<std::string> problems;  // each begins with its place
};

// The letters, in lower case, and the digits.
std::string key_of(std::string_view text);
std::vector<std::string> words_of(std::string_view line);
std::optional<double> to_number(std::string_view word);
std::string place_of(const std::string& file, size_t line);

// Whatever stands before the title, such as a timestamp, is ignored.
std::optional<Test> parse_title(std::string_view text);

// Of "ib_write_bw" and its kin, with any folder before it.
std::optional<Test> parse_program(const std::string& word);

// Nothing unless the words run one perftest program. A sentence about one is no command.
std::optional<Command> parse_command(const std::vector<std::string>& words);

// For output that may be of either: a client's command before a server's, or else what they share.
Command either_of(Command one, const Command& other);

// Adds the --out_json documents in the text, valid or not, and blanks them out of it.
void take_json_runs(std::string& text, const std::string& file, Log& log);

void read_text_runs(std::string_view text, const std::string& file, Log& log);

// Where runs printed into one log at the same time, leaves their rows only what holds for all of them.
void blur_overlapping_runs(std::span<Run> runs);

}  // namespace rdmabench::perftest
