#include "common/host_list.hpp"

#include <gmock/gmock.h>

#include "common/error.hpp"

namespace rdmabench {
namespace {

TEST(HostList, ExpandsAsSlurmDoes) {
  using testing::ElementsAre;
  EXPECT_THAT(expand_host_list("a,node[08-10,20],b:7"),
              ElementsAre("a", "node08", "node09", "node10", "node20", "b:7"));
  EXPECT_THAT(expand_host_list("r[1-2]n[9-10]-ib"),
              ElementsAre("r1n9-ib", "r1n10-ib", "r2n9-ib", "r2n10-ib"));
  EXPECT_THAT(expand_host_list("[::1]:[70-71] fe80::1%eth0"),
              ElementsAre("[::1]:70", "[::1]:71", "fe80::1%eth0"));
  EXPECT_THAT(expand_host_list("# rack 1\r\na # spare [x\r\n\r\n b,\tc,\n"), ElementsAre("a", "b", "c"));
}

TEST(HostList, NamesWhatIsWrong) {
  for (const auto& [text, cause] :
       std::vector<std::pair<std::string, std::string>>{{"node[01-16", "bracket without"},
                                                        {"node1]", "bracket without"},
                                                        {"n[[1]]", "bracket without"},
                                                        {"n[5-1]", "backwards"},
                                                        {"n[a-c]", "for a number"},
                                                        {"n[]", "for a number"},
                                                        {"n[1-2-3]", "for a number"},
                                                        {"n[1-3],N2", "'N2' is in the host list twice"},
                                                        {"a slots=4", "launcher's setting"},
                                                        {"-oProxyCommand", "dash"},
                                                        {"a;b", "character"},
                                                        {" # nothing", "empty"},
                                                        {"n[0-999999999]", "over 65536"},
                                                        {"a[1-999]b[1-999]", "over 65536"},
                                                        {std::string(2000, 'a'), "too long"}}) {
    EXPECT_THAT([&list = text] { expand_host_list(list); },
                testing::ThrowsMessage<UsageError>(testing::HasSubstr(cause)))
        << text;
  }
}

TEST(HostList, CompressesToWhatExpandsToTheSameHosts) {
  const std::vector<std::string> hosts = {"n03", "n01", "n02", "n07", "login", "n", "gpu9", "gpu10", "x5"};
  const std::string list = compress_host_list(hosts);
  EXPECT_EQ(list, "gpu[9,10],login,n,n[01-03,07],x5");
  EXPECT_THAT(expand_host_list(list), testing::UnorderedElementsAreArray(hosts));
  EXPECT_EQ(compress_host_list({"a1", "a1"}), "a1");
}

TEST(HostList, ShortensNamesButNotAddresses) {
  EXPECT_EQ(short_host_name("n1.site.example"), "n1");
  EXPECT_EQ(short_host_name("10.0.0.1"), "10.0.0.1");
}

}  // namespace
}  // namespace rdmabench
