#include "tools/doctor/access.hpp"

#include "tests/unit/doctor/made_up_host.hpp"

namespace rdmabench {
namespace {

using doctor::check_access;
using enum Severity;

TEST_F(MadeUpHost, EachMissingLayerIsToldFromTheOthers) {
  const auto found = [&] { return check_access({}, {}, host.root); };
  EXPECT_THAT(found(), is_only("kernel-support", error, "no RDMA support", "-d sim"));
  std::filesystem::create_directories("sys/class/infiniband");
  link("sys/class/net/eth2/device/driver", "sys/bus/pci/drivers/ice");
  EXPECT_THAT(found(), is_only("no-device", error, "no RDMA device", "modprobe -a ib_uverbs irdma"));
  install(e810_card);
  EXPECT_THAT(found(), is_only("provider", error, "its driver, ice", "ibverbs-providers"));
  std::filesystem::remove_all("dev");
  EXPECT_THAT(found(), is_only("device-file", error, "/dev/infiniband/uverbs0", "--device /dev/infiniband"));
  std::filesystem::remove_all("sys/class/infiniband_verbs");
  EXPECT_THAT(found(), is_only("kernel-support", error, "does not offer", "modprobe ib_uverbs"));
}

TEST_F(MadeUpHost, APortThatIsNotActiveIsExplainedByItsStates) {
  const auto found = [&](const Card& card, const char* state, const char* physical) {
    install(card);
    write(folder_of(card) + "/ports/1/state", state);
    write(folder_of(card) + "/ports/1/phys_state", physical);
    return check_access({{{.info = port_of(card), .problem = "it is not active"}}}, {.devices = {card.name}},
                        host.root);
  };
  EXPECT_THAT(found(hdr_card, "2: INIT", "5: LinkUp"),
              is_only("subnet-manager", error, "no subnet manager", "opensm"));
  EXPECT_THAT(found(hdr_card, "1: DOWN", "2: Polling"), is_only("port-down", error, "Polling", "cable"));
  EXPECT_THAT(found(hdr_card, "1: DOWN", "3: Disabled"),
              is_only("port-down", error, "Disabled", "ibportstate"));
  EXPECT_THAT(found(roce_card, "1: DOWN", "3: Disabled"), is_only("port-down", error, "DOWN", "dev eth2 up"));
}

TEST_F(MadeUpHost, AContainerWithoutAGidIsAnErrorUnlessAnotherPortWillDo) {
  install(roce_card);
  Survey survey{{{.info = port_of(roce_card), .needs_grh = true}}};
  EXPECT_THAT(check_access(survey, {}, host.root), is_only("no-gid", error, "empty", "--network host"));
  survey.ports[0].gids = {{.netdev = "eth2", .visible = false}};
  survey.ports.push_back({.info = port_of(hdr_card)});
  EXPECT_THAT(check_access(survey, {}, host.root),
              is_only("no-gid", note, "another network namespace", "macvlan"));
  EXPECT_THAT(check_access(survey, {.devices = {"mlx5_0"}}, host.root), testing::IsEmpty());
  EXPECT_THAT(check_access(survey, {.devices = {"mlx5_0", "mlx5_1"}}, host.root),
              is_only("no-gid", error, "", ""));
}

}  // namespace
}  // namespace rdmabench
