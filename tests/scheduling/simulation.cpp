// Drives the real scheduler and prefix cache over a simulated KV cache. Streams, endless streams,
// embeddings and media arrive at random; readers pause; requests are cancelled, running or waiting;
// steps are interrupted. It checks every logit, and that every request whose reader reads makes
// progress within a bound. Takes a number of seeds, and aborts on a fault.
#include <list>
#include <map>
#include <random>

#include "fake_memory.h"
#include "schedule/scheduler.h"

constexpr size_t kArrivals = 30;
// No stream here needs more steps than this to end, pause or offer its turn, recomputing included.
constexpr size_t kStepsPerRequest = 400;
constexpr size_t kShiftLength = 130;

struct Client : Request {
  size_t budget = 0;  // tokens to generate, or a task's turns
  bool isEndless = false;
  bool neverReadsAgain = false;
  bool wasAdmitted = false;
  std::vector<bool> hasLogits;
  size_t stepsWithoutProgress = 0;
  size_t mostRivals = 0;  // at any time since its last progress
};

using Totals = std::map<std::string, size_t>;

class Simulation {
 public:
  Simulation(unsigned seed, Totals& totals) : random_(seed), totals_(totals) {
    memory_.slots.resize(1 + below(8));
    memory_.cells = 200 + below(2) * below(400);
    memory_.claimedExtra = below(4) == 0 ? 300 : 0;
    memory_.ownKind = static_cast<MemoryKind>(seed % 5);
    memory_.sharesWindow = memory_.ownKind == MemoryKind::SlidingWindow && below(2) == 0;
    memory_.failsToResume = [this] {
      ++totals_["resumed"];
      return below(200) == 0;
    };
    stepLimit_ = 1 + below(50);
    ramBytes_ = below(3) * 700;
    cache_.emplace(&memory_, memory_.slots.size(), ramBytes_);
    scheduler_.emplace(*cache_, stepLimit_);
  }

  void run() {
    // Endless streams stay until all the others have been served.
    const auto isFinite = [](const Client& client) { return !client.isEndless; };
    while (arrivals_ < kArrivals || std::ranges::any_of(clients_, isFinite)) {
      while (arrivals_ < kArrivals && below(4) == 0) arrive();
      if (!clients_.empty() && below(60) == 0) cancelOne();
      moveReaders();
      step();
      checkProgress();
      checkBooks();
    }
    while (!clients_.empty()) remove(clients_.front());
    checkAudit();
  }

 private:
  size_t below(size_t bound) { return random_() % bound; }

  void arrive() {
    ++arrivals_;
    Client& client = clients_.emplace_back();
    client.budget = 1 + below(25);
    if (below(6) == 0) {
      client.resource = &resources_[below(2)];
    } else {
      makeStream(client);
    }
    scheduler_->add(client);
  }

  void makeStream(Client& client) {
    client.isEndless = below(8) == 0;
    client.usesCache = below(8) > 0;
    if (below(5) == 0) client.key.adapters = {{0, 1.0F}};
    client.mixesAdapters = below(3) == 0;
    if (below(5) == 0) client.key.scope = "a";
    const bool isGuided = !client.isEndless && memory_.slots.size() > 1 && below(8) == 0;
    client.sequences.resize(isGuided ? 2 : 1);
    client.hasLogits.resize(client.sequences.size());
    for (Sequence& sequence : client.sequences) {
      Tokens& tokens = sequence.tokens;
      tokens.assign(1 + 20 * below(4), static_cast<Token>(below(2)));
      for (size_t extra = below(2) * below(10); extra > 0; --extra) tokens.push_back(below(3));
      if (&sequence == client.sequences.data() && below(3) == 0) appendMedia(tokens);
      sequence.firstOutput = tokens.size() - 1;
      if (below(2) == 0) sequence.branchPoints = {wholeChunks(tokens, below(tokens.size()))};
    }
  }

  // Two chunks may differ only in their last token, as if their hashes began alike.
  void appendMedia(Tokens& tokens) {
    const uint32_t flags = stepLimit_ >= 12 && below(2) == 0 ? kIndivisible : 0;
    for (int chunk = 0; chunk < 2; ++chunk) {
      tokens.insert(tokens.end(), 11, mediaToken(0, flags));
      tokens.push_back(mediaToken(below(2), flags | kEndsChunk));
    }
    tokens.push_back(0);
  }

  void cancelOne() {
    Client& client = *std::next(clients_.begin(), below(clients_.size()));
    if (client.isEndless && arrivals_ == kArrivals) return;
    totals_["cancelled while waiting"] += !client.isTask() && !isRunning(client);
    remove(client);
  }

  void remove(Client& client) {
    scheduler_->remove(client);
    clients_.remove_if([&](const Client& each) { return &each == &client; });
  }

  bool isRunning(const Client& client) const {
    return std::ranges::count(scheduler_->running(), &client) > 0;
  }

  void moveReaders() {
    for (Client& client : clients_) {
      if (!client.isEndless || client.neverReadsAgain || !client.sequences[0].isGenerating)
        continue;
      if (below(150) > 0) continue;
      client.isAheadOfReader = !client.isAheadOfReader;
      client.neverReadsAgain = client.isAheadOfReader && below(2) == 0;
    }
  }

  void step() {
    const size_t allowance = 1 + below(20);
    const Plan plan = scheduler_->plan(allowance);
    checkOrder();
    checkFairness(plan, allowance);
    const bool isPreprocessing = preprocessSome();
    if (plan.turn) return takeTurn(static_cast<Client&>(*plan.turn));
    if (!plan.slices.empty()) return runBatch(plan);
    REQUIRE(isPreprocessing || std::ranges::all_of(clients_, &Client::isAheadOfReader));
  }

  // Returns whether any stream was waiting for that.
  bool preprocessSome() {
    bool wasAwaited = false;
    for (Request* request : scheduler_->running()) {
      if (request->status() != Status::Preprocessing) continue;
      wasAwaited = true;
      Sequence& sequence = request->sequences[0];
      if (below(3) == 0) sequence.preprocessedChunk = sequence.chunkStart();
    }
    return wasAwaited;
  }

  void takeTurn(Client& client) {
    if (!client.isTask()) {
      REQUIRE(client.status() == Status::Encoding);
      Sequence& sequence = client.sequences[0];
      if (below(3) > 0) return;
      sequence.encodedChunk = sequence.chunkStart();
      sequence.preprocessedChunk.reset();
      ++totals_["encoded"];
      return;
    }
    for (const Client& other : clients_) {
      REQUIRE(&other == &client || !other.isMidway || other.resource != client.resource);
    }
    noteProgress(client);
    client.isMidway = below(2) == 0;
    if (!client.isMidway) client.resource = &resources_[below(2)];
    if (--client.budget > 0) return;
    ++totals_["embedded"];
    remove(client);
  }

  void runBatch(const Plan& plan) {
    size_t count = 0;
    size_t outputs = 0;
    for (const Slice& slice : plan.slices) {
      checkSlice(plan, slice);
      outputs += slice.end() - std::clamp(slice.firstOutput, slice.begin, slice.end());
      count += slice.tokens.size();
    }
    REQUIRE(count <= stepLimit_ && outputs <= outputLimit(memory_.slots.size()));
    if (memory_.used() + count > memory_.cells) return makeRoom();
    for (const Slice& slice : plan.slices) compute(slice);
    if (count > 0 && below(plan.canBeAbandoned && count > 20 ? 10 : 400) == 0) return abandon(plan);
    scheduler_->commit(plan);
    std::set<Client*> done;
    for (const Slice& slice : plan.slices) {
      if (deliver(slice)) done.insert(static_cast<Client*>(slice.request));
    }
    totals_["finished"] += done.size();
    for (Client* client : done) remove(*client);
  }

  void abandon(const Plan& plan) {
    for (auto& slot : memory_.slots) slot.state += plan.slices.size() > 1;
    scheduler_->rollBack(plan);
    for (const Slice& slice : plan.slices)
      totals_["abandoned without loss"] +=
          !memory_.canRewind() && slice.begin > 0 && memory_.length(slice.slot) == slice.begin;
  }

  void makeRoom() {
    const auto relief = scheduler_->makeRoom();
    totals_["preempted"] += relief == Admission::Relief::Preempted;
    if (relief != Admission::Relief::None) return;
    // Giving up is right only if this request alone has outgrown the whole cache.
    auto& client = static_cast<Client&>(*scheduler_->running().at(0));
    size_t needed = 0;
    for (const Sequence& sequence : client.sequences) needed += sequence.tokens.size();
    REQUIRE(needed > memory_.cells);
    remove(client);
  }

  void compute(const Slice& slice) {
    REQUIRE(memory_.length(slice.slot) == slice.begin);
    for (const Token token : slice.tokens)
      memory_.compute(slice.slot, token, origin(slice.request->key));
  }

  // Returns whether the stream has ended.
  bool deliver(const Slice& slice) {
    auto& client = static_cast<Client&>(*slice.request);
    Sequence& sequence = client.sequences[slice.sequence];
    const Tokens draft = std::exchange(sequence.draft, {});
    for (size_t at = slice.firstOutput, checked = 0; at < slice.end(); ++at, ++checked) {
      REQUIRE(slice.recalled || at >= slice.begin);
      const float logit =
          slice.recalled ? slice.recalled->at(0) : *memory_.slots[slice.slot].cells[at];
      REQUIRE(at + 1 == sequence.tokens.size() && logit == expectedValue(client, sequence.tokens));
      if (!sequence.isGenerating) {
        cache_->remember(slice.slot, {&logit, 1});
        REQUIRE(client.usesCache || sequence.reused == 0);
        totals_["reused"] += sequence.reused.value();
        totals_["recalled"] += slice.recalled != nullptr;
      }
      client.hasLogits[slice.sequence] = true;
      if (std::ranges::count(client.hasLogits, false) > 0) return false;
      client.hasLogits.assign(client.sequences.size(), false);
      noteProgress(client);
      if (!client.isEndless && --client.budget == 0) return true;
      const auto token = static_cast<Token>(below(2));
      for (Sequence& each : client.sequences) each.append(token);
      if (sequence.tokens.size() >= kShiftLength && client.isEndless) return shift(client);
      if (checked == draft.size()) break;
      if (draft[checked] != token && !memory_.canRewind()) return false;
      if (draft[checked] != token) break;
      ++totals_["accepted"];
    }
    if (sequence.isGenerating && client.sequences.size() == 1 && memory_.isSeparable())
      sequence.draft.assign(below(4) * (below(20) == 0 ? 7 : 1), 0);
    return false;
  }

  // Drops tokens from after the longest prompt, and so none of the media.
  bool shift(Client& client) {
    Sequence& sequence = client.sequences[0];
    sequence.tokens.erase(sequence.tokens.begin() + 100, sequence.tokens.end() - 10);
    sequence.firstOutput = sequence.tokens.size() - 1;
    client.offersTurn = true;
    ++totals_["shifted"];
    return false;
  }

  static void noteProgress(Client& client) { client.stepsWithoutProgress = client.mostRivals = 0; }

  void checkProgress() {
    for (Client& client : clients_) {
      if (client.isAheadOfReader) {
        noteProgress(client);
        totals_["paused without a slot"] += !isRunning(client);
        continue;
      }
      client.mostRivals = std::max(client.mostRivals, clients_.size());
      REQUIRE(++client.stepsWithoutProgress <= kStepsPerRequest * client.mostRivals);
    }
  }

  // Streams first start in the order of their arrival.
  void checkOrder() {
    bool earlierWaits = false;
    for (Client& client : clients_) {
      if (client.isTask()) continue;
      client.wasAdmitted |= isRunning(client);
      REQUIRE(!(client.wasAdmitted && earlierWaits));
      earlierWaits |= !client.wasAdmitted;
    }
  }

  // A live stream never waits for two pieces of background work in a row, nor for a large one.
  void checkFairness(const Plan& plan, size_t allowance) {
    if (!plan.slices.empty() && plan.slices[0].tokens.empty()) return;
    const auto decodes = [](const Request* each) { return each->status() == Status::Decode; };
    const auto& running = scheduler_->running();
    REQUIRE(plan.holdsUpStreams || std::ranges::none_of(running, decodes));
    size_t prefill = 0;
    for (const Slice& slice : plan.slices) {
      if (slice.isPrefill && !hasFlag(slice.tokens[0], kIndivisible))
        prefill += slice.tokens.size();
    }
    REQUIRE(!plan.holdsUpStreams || prefill <= allowance);

    const bool hasOneAdapterSet =
        std::ranges::all_of(running, [](auto* each) { return each->adapterGroup().empty(); });
    const bool skips = hasOneAdapterSet && std::ranges::any_of(running, decodes) &&
                       std::ranges::all_of(plan.slices, &Slice::isPrefill);
    REQUIRE(!(skips && skippedStreams_));
    skippedStreams_ = skips;
  }

  void checkSlice(const Plan& plan, const Slice& slice) const {
    const Sequence& sequence = slice.request->sequences[slice.sequence];
    REQUIRE(!slice.request->isAheadOfReader);
    REQUIRE(slice.request->adapterGroup() == plan.slices[0].request->adapterGroup());
    REQUIRE(sequence.reused == wholeChunks(sequence.tokens, sequence.reused.value()));
    if (std::ranges::none_of(slice.tokens, isMedia)) return;
    const size_t begin = wholeChunks(sequence.tokens, slice.begin);
    const size_t end = chunkEnd(sequence.tokens, begin);
    REQUIRE(plan.slices.size() == 1 && sequence.encodedChunk == begin && slice.end() <= end);
    REQUIRE(!hasFlag(slice.tokens[0], kIndivisible) || slice.tokens.size() == end - begin);
  }

  void checkBooks() {
    REQUIRE(cache_->ramBytes() <= ramBytes_ && memory_.used() <= memory_.cells);
    std::set<size_t> owned;
    for (const Client& client : clients_) {
      for (const Sequence& sequence : client.sequences) {
        REQUIRE(!sequence.slot || owned.insert(*sequence.slot).second);
        REQUIRE(sequence.slot || sequence.status == Status::Waiting ||
                sequence.status == Status::Paused);
      }
    }
    for (size_t slot = 0; slot < memory_.slots.size(); ++slot) {
      REQUIRE(cache_->slots()[slot].isBusy == owned.contains(slot));
      REQUIRE(cache_->slots()[slot].tokens.size() == memory_.length(slot));
    }
    if (below(8) == 0) REQUIRE(cache_->busyCells() == memory_.usedBy(owned));
  }

  // The cache's own audit finds nothing, finds a planted fault, and nothing leaks.
  void checkAudit() {
    REQUIRE(scheduler_->running().empty());
    REQUIRE(cache_->audit().empty());
    if (const Tokens& held = cache_->slots()[0].tokens; held.empty() || !isMedia(held.back())) {
      memory_.slots[0].cells.push_back(std::make_shared<uint32_t>(0));
      REQUIRE(cache_->audit().size() == 1 && memory_.length(0) == 0);
    }
    while (cache_->evictIdle()) {
    }
    REQUIRE(memory_.used() == 0);
  }

  std::mt19937 random_;
  Totals& totals_;
  FakeMemory memory_;
  size_t stepLimit_, ramBytes_, arrivals_ = 0;
  std::optional<PrefixCache> cache_;
  std::optional<Scheduler> scheduler_;
  std::list<Client> clients_;
  int resources_[2] = {};
  bool skippedStreams_ = false;
};

int main(int /*count*/, char** arguments) {
  Totals totals;
  for (int seed = 0; seed < std::atoi(arguments[1]); ++seed) Simulation(seed, totals).run();
  for (const auto& [event, count] : totals) std::printf("%s: %zu\n", event.c_str(), count);
}
