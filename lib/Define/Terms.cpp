#include "Terms.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

using namespace llvm;

namespace kgen {

/// Grammar, what any request may say, and types that any operator may have.
constexpr StringLiteral fillers =
    "a all an and another any each every per other some one only up "
    "over out between along after before given get make take turn not "
    " are as at be by can do does for from has have how i if in "
    "into is it its like me my of on or please so that the their them then "
    "there these they this to use uses using via want we what when where which "
    "whose will with would you apply calculate compute computes cuda fast "
    "function gpu implement implementation kernel need op operation operator "
    "write tensor tensors torch pytorch numpy np nn f16 fp16 bf16 f32 fp32 f64 "
    "fp64 float16 bfloat16 float32 float64";

/// The first word of each line stands for the others too.
constexpr StringLiteral thesaurus[] = {
    "backward gradient grad bwd backprop backpropagation vjp",
    ("norm normalize normalise normalization normalisation standardize "
     "standardise"),
    "mean average avg",
    "max maximum largest biggest highest greatest peak",
    "min minimum smallest lowest",
    "sum add addition plus total summation",
    "product multiply multiplication multiplied multiplies mul",
    "matmul gemm sgemm hgemm dgemm mm",
    "matrix matrices",
    "vector vec",
    "conv convolution convolve convolutional correlation",
    "attention attn attend",
    "quantize quantise quantization quantisation quant",
    "dequantize dequantise dequantization dequantisation dequant",
    "cumulative running prefix scan",
    "index indices",
    "image picture photo",
    "resize upsample upscale enlarge rescale resample",
    "downsample subsample shrink",
    "transpose swap permute",
    "gather lookup fetch",
    "concatenate concat cat join",
    "nearest closest",
    "neighbor neighbour neighbouring neighboring adjacent",
    "center centre centroid",
    "color colour",
    "gray grey grayscale greyscale",
    "variance var std deviation",
    "gain gamma",
    "loss objective criterion",
    "optimizer optimiser",
    "log logarithm",
    "exp exponential exponentiate",
    "abs absolute magnitude",
    "elementwise pointwise",
    "body bodies particle",
    "dimension dim axis axes",
    "probability probabilities prob likelihood",
    "vocabulary vocab",
    "parameter param",
    "array buffer list",
    "element entry entries item",
    "previous earlier past preceding",
    "future later ahead",
    "convert cast",
    "split cut chunk",
    "node vertex vertices",
    "subtract minus difference diff",
    "divide division quotient",
};

/// Maps a filler to nothing, and a word of the thesaurus to the usual one.
static const StringMap<StringRef> &getMeanings() {
  static const StringMap<StringRef> meanings = [] {
    StringMap<StringRef> meanings;
    for (StringRef word : split(fillers, ' '))
      meanings[word] = "";
    for (StringRef line : thesaurus)
      for (StringRef word : split(line, ' '))
        meanings[word] = line.split(' ').first;
    return meanings;
  }();
  return meanings;
}

static bool isFiller(StringRef word) {
  auto found = getMeanings().find(word);
  return found != getMeanings().end() && found->second.empty();
}

/// Empty if the thesaurus lacks the word, with or without its ending.
static StringRef findMeaning(StringRef word) {
  constexpr std::pair<StringLiteral, StringLiteral> endings[] = {
      {"", ""}, {"s", ""}, {"ed", ""}, {"ed", "e"}, {"ing", ""}, {"ing", "e"}};
  for (auto [ending, replacement] : endings)
    if (StringRef stem = word; stem.consume_back(ending))
      if (StringRef usual = getMeanings().lookup((stem + replacement).str());
          !usual.empty())
        return usual;
  return "";
}

static bool isInWord(char each) { return isAlnum(each) || !isASCII(each); }

/// Whether a part starts at `at`, as in "rms|Norm", "RMS|Norm" and "conv|2d".
static bool startsPart(StringRef word, size_t at) {
  char before = word[at - 1], here = word[at];
  if (isASCII(before) != isASCII(here) || (isAlpha(before) && isDigit(here)))
    return true;
  // Two small letters must follow, lest "ReLU" and "SwiGLU" fall apart.
  return isUpper(here) && word.size() > at + 2 && isLower(word[at + 1]) &&
         isLower(word[at + 2]);
}

std::vector<std::string> getWords(StringRef text) {
  std::vector<std::string> words;
  while (!(text = text.drop_until(isInWord)).empty()) {
    StringRef whole = text.take_while(isInWord);
    text = text.drop_front(whole.size());
    if (isFiller(whole.lower()))
      continue;
    for (size_t start = 0, end = 1; end <= whole.size(); ++end) {
      if (end < whole.size() && !startsPart(whole, end))
        continue;
      std::string part = whole.slice(std::exchange(start, end), end).lower();
      bool isSize = part.size() > 1 && all_of(part, isDigit);
      if (!isSize && !isFiller(part))
        words.push_back(std::move(part));
    }
  }
  return words;
}

std::vector<std::string> getTerms(StringRef text) {
  std::vector<std::string> terms;
  std::string previous, previousUsual;
  for (const std::string &word : getWords(text)) {
    StringRef meaning = findMeaning(word);
    std::string usual = meaning.empty() ? word : meaning.str();
    if (usual.size() > 1)
      terms.push_back(usual);
    if (!previous.empty())
      terms.push_back(previousUsual + usual);
    // The other side may have the compound as one word, such as "avgpool".
    if (!previous.empty() && previous + word != terms.back())
      terms.push_back(previous + word);
    previous = word;
    previousUsual = usual;
  }
  return terms;
}

} // namespace kgen
