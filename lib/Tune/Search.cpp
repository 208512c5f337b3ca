// The strategies that need no model. Both walk from the heuristic's schedule by
// the moves of `Choices`.

#include "KGen/Measure/Inputs.h"
#include "Strategies.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"

#include <cmath>

using namespace llvm;
using mlir::kgen::Choices;
using mlir::kgen::Move;

namespace kgen {

/// The complete schedule after a move, unless that is refused already.
static std::optional<std::string>
take(const Space &space, const Choices &choices, const Move &move) {
  std::optional<std::string> moved =
      expectedToOptional(choices.apply(move.changes));
  return moved ? expectedToOptional(space.complete(*moved)) : std::nullopt;
}

static Proposal describe(const Space &space, std::string schedule) {
  return {mlir::kgen::describe(space.compare(space.getHeuristic(), schedule)),
          schedule};
}

namespace {

/// A best-first search that learns which kinds of move pay. A kind that has
/// gained anywhere is soon tried from the best schedule, which both combines
/// gains and follows a slope; one that has lost waits behind all untried ones.
class Search : public Strategy {
public:
  Expected<std::optional<Round>> propose(const TuneProgress &progress) override;

private:
  static constexpr int64_t roundTrials = 6, roundProposals = 12;
  static constexpr size_t mostParents = 3;
  /// Logarithms of speedups.
  static constexpr double noise = 0.01, provenBonus = 0.08, spillBonus = 0.03,
                          refusal = -0.02, fatigue = 0.008;

  /// A move from one of the fastest schedules.
  struct Option {
    Move move;
    size_t parent;
    double score;
  };
  struct Attempt {
    Move move;
    std::string schedule;
    double parentSeconds;
  };

  void learn(const TuneProgress &progress);
  double estimate(const Move &move, const Trial &parent) const;
  static Option takeBest(std::vector<Option> &options,
                         const StringMap<int> &misses);

  std::vector<Attempt> attempts;
  /// The latest gain of each kind.
  StringMap<double> gains;
  /// How often each choice has been changed since that last paid.
  StringMap<int> misses;
};

/// Random walks, which learn nothing: a yardstick for the other strategies.
class Sweep : public Strategy {
public:
  explicit Sweep(uint64_t seed) : seed(seed) {}

  Expected<std::optional<Round>> propose(const TuneProgress &progress) override;

private:
  static constexpr uint64_t longestWalk = 5;

  uint64_t draw(uint64_t count) { return getRandomBits(seed, draws++) % count; }
  std::string walk(const Space &space);

  uint64_t seed, draws = 0;
};

} // namespace

void Search::learn(const TuneProgress &progress) {
  for (const Attempt &attempt : std::exchange(attempts, {})) {
    const Trial *trial = progress.find(attempt.schedule);
    if (!trial)
      continue;
    bool isTimed = trial->seconds > 0 && attempt.parentSeconds > 0;
    double gain =
        isTimed ? std::log(attempt.parentSeconds / trial->seconds) : refusal;
    gains[attempt.move.kind] = gain;
    for (const std::string &name : make_first_range(attempt.move.changes))
      misses[name] = gain > noise ? 0 : misses.lookup(name) + 1;
  }
}

double Search::estimate(const Move &move, const Trial &parent) const {
  if (auto known = gains.find(move.kind); known != gains.end())
    return known->second + (known->second > noise ? provenBonus : 0);
  bool spills = any_of(parent.kernels, [&](const KernelUse &kernel) {
    return kernel.name == move.kernel && kernel.spillBytes > 0;
  });
  return move.promise + (spills ? spillBonus : 0);
}

/// Choices that have disappointed count against an option, and so do those that
/// the round has taken already, which spreads it over the choices.
Search::Option Search::takeBest(std::vector<Option> &options,
                                const StringMap<int> &misses) {
  auto rate = [&](const Option &option) {
    double total = 0;
    for (const std::string &name : make_first_range(option.move.changes))
      total += misses.lookup(name);
    return option.score -
           fatigue * total / static_cast<double>(option.move.changes.size());
  };
  auto best = llvm::max_element(options, [&](const Option &a, const Option &b) {
    return rate(a) < rate(b);
  });
  Option taken = *best;
  options.erase(best);
  return taken;
}

static std::vector<const Trial *> getFastest(const TuneProgress &progress,
                                             size_t count) {
  std::vector<const Trial *> fastest;
  for (const Trial &trial : progress.trials)
    if (trial.outcome == Trial::Outcome::Measured && &trial != &progress.best)
      fastest.push_back(&trial);
  llvm::sort(fastest, [](auto *a, auto *b) { return a->seconds < b->seconds; });
  fastest.insert(fastest.begin(), &progress.best);
  fastest.resize(std::min(fastest.size(), count));
  return fastest;
}

Expected<std::optional<Round>> Search::propose(const TuneProgress &progress) {
  learn(progress);
  std::vector<const Trial *> parents = getFastest(progress, mostParents);
  std::vector<Choices> choices;
  std::vector<Option> options;
  for (auto [index, parent] : enumerate(parents)) {
    Expected<Choices> own = progress.space.getChoices(parent->schedule);
    if (!own)
      return own.takeError();
    double lead =
        index == 0 || progress.best.seconds == 0
            ? 0
            : std::log(progress.best.seconds / parent->seconds) - noise;
    for (const Move &move : own->getMoves())
      options.push_back({move, index, lead + estimate(move, *parent)});
    choices.push_back(std::move(*own));
  }

  Round round{.mostTrials = roundTrials};
  StringSet<> kinds, schedules;
  StringMap<int> taken = misses;
  while (!options.empty() && std::ssize(round.proposals) < roundProposals) {
    Option option = takeBest(options, taken);
    if (kinds.contains(option.move.kind))
      continue;
    std::optional<std::string> schedule =
        take(progress.space, choices[option.parent], option.move);
    if (!schedule || progress.find(*schedule) ||
        !schedules.insert(*schedule).second)
      continue;
    kinds.insert(option.move.kind);
    for (const std::string &name : make_first_range(option.move.changes))
      ++taken[name];
    attempts.push_back(
        {option.move, *schedule, parents[option.parent]->seconds});
    round.proposals.push_back(describe(progress.space, *schedule));
  }
  if (round.proposals.empty())
    return std::nullopt;
  return round;
}

std::string Sweep::walk(const Space &space) {
  std::string schedule = space.getHeuristic();
  for (uint64_t steps = 1 + draw(longestWalk); steps > 0; --steps) {
    auto choices = expectedToOptional(space.getChoices(schedule));
    std::vector<Move> moves =
        choices ? choices->getMoves() : std::vector<Move>();
    if (!moves.empty())
      schedule =
          take(space, *choices, moves[draw(moves.size())]).value_or(schedule);
  }
  return schedule;
}

Expected<std::optional<Round>> Sweep::propose(const TuneProgress &progress) {
  // Enough to keep every core compiling.
  constexpr int64_t walks = 128;
  Round round;
  for (int64_t count = 0; count < std::min(walks, 16 + 2 * progress.trialsLeft);
       ++count)
    if (std::string schedule = walk(progress.space); !progress.find(schedule))
      round.proposals.push_back(describe(progress.space, schedule));
  if (round.proposals.empty())
    return std::nullopt;
  return round;
}

std::unique_ptr<Strategy> createSearch() { return std::make_unique<Search>(); }

std::unique_ptr<Strategy> createSweep(uint64_t seed) {
  return std::make_unique<Sweep>(seed);
}

} // namespace kgen
