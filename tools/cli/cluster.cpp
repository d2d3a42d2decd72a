#include "tools/cli/cluster.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <sstream>

#include "common/clock.hpp"
#include "common/error.hpp"
#include "common/text.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/process.hpp"

namespace rdmabench {
namespace {

// glibc and rdma-core must be the host's own, since they load its name services and its NIC's provider.
bool is_the_hosts_library(std::string_view name) {
  constexpr std::array<std::string_view, 11> starts = {
      "ld-linux", "libc.so",      "libm.so",    "libmvec.so",    "libdl.so",    "libpthread.so",
      "librt.so", "libresolv.so", "libutil.so", "libibverbs.so", "librdmacm.so"};
  return std::ranges::any_of(starts, [&](std::string_view start) { return name.starts_with(start); });
}

// What the loader knows of a library that it has loaded, or with null of the program.
const link_map& loaded_object(const char* name) {
  link_map* object = nullptr;
  void* handle = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr || dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&object)) != 0)
    throw UsageError(fmt::format("cannot find {} to send it: install rdmabench on the hosts",
                                 name == nullptr ? "the program" : name));
  return *object;
}

std::vector<std::string> libraries_needed_by(const link_map& object) {
  std::vector<ElfW(Xword)> offsets;
  ElfW(Addr) strings = 0;
  for (const ElfW(Dyn)* entry = object.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) strings = entry->d_un.d_ptr;
    if (entry->d_tag == DT_NEEDED) offsets.push_back(entry->d_un.d_val);
  }
  std::vector<std::string> names;
  names.reserve(offsets.size());
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader has turned this entry into an address.
  for (const auto offset : offsets) names.emplace_back(reinterpret_cast<const char*>(strings + offset));
  return names;
}

// Adds a file and the libraries that it needs, whether they are bundled with it or are the build host's.
void add_with_libraries(std::vector<SentFile>& files, const std::string& path, const char* loaded_as) {
  if (std::ranges::count(files, path, &SentFile::path) > 0) return;
  const link_map& object = loaded_object(loaded_as);
  const char* source = loaded_as == nullptr ? "/proc/self/exe" : object.l_name;
  std::ostringstream bytes;
  if (!(bytes << std::ifstream(source, std::ios::binary).rdbuf()))
    throw UsageError(
        fmt::format("cannot read {} to send it ({}): make it readable", source, error_text(errno)));
  files.push_back({path, std::move(bytes).str()});
  for (const std::string& name : libraries_needed_by(object)) {
    if (!is_the_hosts_library(name)) add_with_libraries(files, "lib/" + name, name.c_str());
  }
}

// They are laid out as in an installation, so that the copy finds its modules.
std::vector<SentFile> files_for_an_agent(bool is_simulated) {
  std::vector<SentFile> files;
  add_with_libraries(files, "bin/rdmabench", nullptr);
  const std::string simulator = "librdmabench-simnic.so";
  if (is_simulated)
    add_with_libraries(files, "lib/rdmabench/" + simulator, (module_folder() / simulator).c_str());
  return files;
}

}  // namespace

Cluster::Cluster(RunFlags& flags)
    : coordinator_(flags.request.coordinator), launched_(detect_launch(flags.cluster.launcher)) {
  adopt_slurm_node_name(launched_.launcher);
  if (launched_.launcher != Launcher::none) {
    meet_the_launched(flags);
  } else if (flags.cluster.ssh) {
    start_agents(flags);
  } else if (!coordinator_.peers.empty()) {
    coordinator_.meet.token = flags.token.load();
  }
}

Cluster::~Cluster() {
  if (coordinator_.launched && !coordinator_.launched->lost().empty()) skip_mpi_finalize();
  coordinator_.launched.reset();
}

void Cluster::meet_the_launched(const RunFlags& flags) {
  const bool by_mpi = launched_.launcher == Launcher::mpi;
  if (!coordinator_.peers.empty() || flags.ranks_given || (by_mpi && coordinator_.meet.registry)) {
    throw UsageError(fmt::format(
        "{} has started the ranks, which meet each other; leave out --peer, --hosts{}, or give --launcher "
        "none",
        by_mpi ? "mpirun" : "srun", by_mpi ? ", --ranks and --registry" : " and --ranks"));
  }
  // Before there are other threads, and before MPI can change the affinity.
  Topology::get();
  Clock::get();
  raise_resource_limits();
  if (!by_mpi) coordinator_.meet.token = flags.token.load();
  coordinator_.launched = meet_launched(
      launched_, {coordinator_.meet, module_folder(), flags.own.simulated, flags.cluster.leader});
}

void Cluster::start_agents(const RunFlags& flags) {
  SshOptions options{.program = flags.cluster.remote_program.value_or(own_executable())};
  const char* variable = std::getenv("RDMABENCH_SSH");
  std::vector<std::string> words =
      split(flags.cluster.ssh_command.value_or(variable == nullptr ? "" : variable), ' ');
  std::erase(words, "");
  if (!words.empty()) options.ssh = words;
  if (flags.cluster.send_program) options.files = files_for_an_agent(flags.own.simulated);
  options.send_to = flags.cluster.send_to.value_or("");
  if (flags.own.simulated) {
    const std::string profile = flags.own.profile.value_or("ideal");
    options.serve_flags = {
        "-d",
        "sim:" + (std::filesystem::exists(profile) ? std::filesystem::absolute(profile).string() : profile)};
  }
  raise_resource_limits();
  coordinator_.meet.token = Token::random();
  coordinator_.meet.registry.reset();
  coordinator_.peers = agents_.emplace(std::move(options)).start(coordinator_.peers, coordinator_.meet);
}

int Cluster::follow_the_leader() {
  Rendezvous& rendezvous = *coordinator_.launched;
  try {
    follow(rendezvous, {.offered = coordinator_.own});
  } catch (const std::exception& error) {
    rendezvous.end_run(error.what());
    // Otherwise rank 0 reports it. A failure here would have the launcher kill rank 0 before it has.
    if (rendezvous.lost().contains(0))
      throw RunEnded(fmt::format("rank {}: {}", launched_.rank, error.what()));
  }
  return exit_ok;
}

}  // namespace rdmabench
