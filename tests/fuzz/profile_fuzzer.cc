// Profiles, as far as the policies that their rules make.

#include <netdb.h>

#include "chaperone/errors.h"
#include "supervisors/confine/file_policy.h"
#include "supervisors/confine/net_policy.h"
#include "supervisors/confine/optional_grants.h"
#include "supervisors/confine/rules.h"
#include "tests/fuzz/fuzz_input.h"

// Linked in place of getaddrinfo(3), so that no made-up name reaches a DNS server.
extern "C" int refuseLookup() { return EAI_NONAME; }

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace chaperone;
  using namespace confine;

  FilePolicy files;
  NetPolicy network;
  std::vector<Rule> rules;
  try {
    rules = readProfile(fuzz::InputFile(fuzz::asText(data, size)).path());
    for (const Rule& rule : rules) {
      if (rule.word == Word::MayRead || rule.word == Word::MayList || rule.word == Word::MayWrite) {
        grantOptional(files, rule, CommandWords({"cc", "-o", "a.out", "lib/os-release"}, "/usr"));
      } else if (rule.word <= Word::Deny && rule.word != Word::Protect) {
        files.add(rule, "/usr");
      } else if (rule.word == Word::Net || rule.word == Word::Listen) {
        network.add(rule);
      }
    }
  } catch (const Error&) {
    return 0;
  }

  // Once accepted, no rule may fail.
  for (const Rule& rule : rules) {
    const std::vector<Rule> again = readOptions(rule.asLine({}));
    fuzz::require(again.size() == 1 && again[0].word == rule.word && again[0].value == rule.value,
                  "a written rule reads back as it was");
    const std::string path = "/" + rule.value;
    static_cast<void>(rule.asOption());
    static_cast<void>(files.rightsOn(path));
    static_cast<void>(files.denied().find(path));
    static_cast<void>(files.denied().findThrough(path));
    static_cast<void>(files.denied().findThatTellsApart(path, "/usr/lib"));
  }
  static_cast<void>(files.fence());
  for (const char* text : {"127.0.0.1:80", "[::1]:443"}) {
    static_cast<void>(network.mayReach(SocketAddress::parse(text)));
    static_cast<void>(network.mayListenOn(SocketAddress::parse(text)));
  }
  return 0;
}
