// `chaperone report`'s reader of logs, and all that it makes of them.

#include <fcntl.h>

#include "chaperone/descriptor.h"
#include "chaperone/errors.h"
#include "report/log_reader.h"
#include "report/summary.h"
#include "tests/fuzz/fuzz_input.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace chaperone;

  const fuzz::InputFile file(fuzz::asText(data, size));
  const Descriptor log(::open(file.path().c_str(), O_RDONLY));
  report::Summary summary;
  try {
    report::readLog(log.get(), "log", [&](const report::Entry& entry) { summary.take(entry); });
  } catch (const Error&) {
    return 0;
  }
  summary.finish(size % 2 == 0);
  return 0;
}
