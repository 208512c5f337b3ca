// Loads that overlap: the windows of a thread's neighbouring outputs, or the
// shifted reads of a stencil. Each element is loaded once, with those beside it
// that share its aligned vector. For three taps and eight outputs:
//
//   memory   . . . . . . . x|x x x x x x x x|x . . . . . . .
//   loads                  1        8        1

#include "KGen/Conversion/Bits.h"
#include "KGen/Dialect/KGen/Utils/LinearForm.h"
#include "KGen/Dialect/KGen/Utils/Strides.h"
#include "Lowerings.h"
#include "RaggedRow.h"
#include "RegisterDistance.h"
#include "Widths.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include <numeric>

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

namespace {

/// An element's subscripts, as sums of this thread's scalars.
using Place = SmallVector<LinearForm, 4>;

/// The elements of one aligned vector that are needed.
struct Chunk {
  Place start;
  /// A register of the tile, and its lane.
  SmallVector<std::pair<int64_t, int64_t>> elements;
};

class Window {
public:
  Window(tile::LoadOp load, Thread &thread);

  bool overlaps() const;
  /// The most elements that a vector can take, at any place that it divides.
  int64_t findWidth();
  Registers load(int64_t width);

private:
  Place locate(int64_t number);
  std::vector<int64_t> getKey(const Place &place, int64_t width);
  Value loadVector(const Place &start, int64_t width);

  tile::LoadOp op;
  Thread &thread;
  LayoutAttr layout;
  MemRefType type;
  /// The subscripts, as sums of tiles.
  Place forms;
};

} // namespace

static tile::IotaOp getIota(Value term) {
  return term.getDefiningOp<tile::IotaOp>();
}

static ArrayRef<Digit> getDigits(Value iota) {
  return getLayout(iota.getType()).getSpreads().front().getDigits();
}

Window::Window(tile::LoadOp load, Thread &thread)
    : op(load), thread(thread), layout(getLayout(load.getType())),
      type(load.getMemory().getType()) {
  for (Value subscript : load.getSubscripts())
    forms.emplace_back().add(subscript, 1, skipCopies);
}

bool Window::overlaps() const {
  auto slides = [](const LinearForm &form) {
    return llvm::count_if(llvm::make_first_range(form.terms), getIota) > 1;
  };
  auto isSibling = [&](Operation *user) {
    return user != op && user->getBlock() == op->getBlock() &&
           isa<tile::LoadOp>(user);
  };
  return llvm::any_of(forms, slides) ||
         llvm::any_of(op->getOperand(0).getUsers(), isSibling);
}

int64_t Window::findWidth() {

  int64_t width =
      std::gcd(getVectorLimit(type),
               kVectorBytes * 8 / std::max(type.getElementTypeBitWidth(), 8U));
  StringAttr any = layout.getSpreads().front().getDim();
  for (auto [term, coefficient] : forms.back().terms) {
    Value scalar = getIota(term) ? getIota(term).getOrigin() : term;
    int64_t alignment =
        isa<ShapedType>(scalar.getType())
            ? 1
            : thread.progressions.get(scalar, any, 1)->alignment;
    if (getIota(term))
      for (Digit digit : getDigits(term))
        alignment =
            std::gcd(alignment, getPosition(getDigits(term), digit.stride, 0));
    width = std::gcd(width, alignment * coefficient);
  }
  return width;
}

Place Window::locate(int64_t number) {
  RegisterIndex index = splitRegister(layout, number);
  Place place(forms.size());
  for (auto [own, form] : llvm::zip(place, forms)) {
    own.constant = form.constant;
    for (auto [term, coefficient] : form.terms) {
      own.terms[thread.get(term, getIota(term) ? RegisterIndex() : index)] +=
          coefficient;
      if (getIota(term))
        own.constant +=
            coefficient * getPosition(getDigits(term), 0,
                                      index[getTileDims(term.getType())[0]]);
    }
  }
  return place;
}

/// Equal for equal loads in one block.
std::vector<int64_t> Window::getKey(const Place &place, int64_t width) {
  auto identify = [](const void *pointer) {
    return static_cast<int64_t>(llvm::bit_cast<intptr_t>(pointer));
  };
  std::vector<int64_t> key{identify(op->getBlock()),
                           identify(op.getMemory().getAsOpaquePointer()),
                           width};
  for (const LinearForm &form : place) {
    key.insert(key.end(), {form.constant, std::ssize(form.terms)});
    for (auto [term, coefficient] : form.terms)
      key.insert(key.end(), {identify(term.getAsOpaquePointer()), coefficient});
  }
  return key;
}

Value Window::loadVector(const Place &start, int64_t width) {
  Value &vector = thread.loaded[getKey(start, width)];
  if (vector)
    return vector;
  ImplicitLocOpBuilder &builder = thread.builder;
  const Memory &memory = thread.memories.at(op.getMemory());
  // The constants stay apart, so that they end up in the instruction.
  SmallVector<Value> base, distance;
  Value isInside;
  for (auto [form, size, isProven] :
       llvm::zip(start, memory.sizes, op.getInBounds())) {
    Integer sum(builder, 0);
    for (auto [term, coefficient] : form.terms)
      sum = sum + thread.wrap(term).to(64) * coefficient;
    base.push_back(sum);
    distance.push_back(sum.like(form.constant));
    if (isProven)
      continue;
    Integer fits =
        (sum + form.constant).compare(arith::CmpIPredicate::ult, size);
    isInside = isInside ? fits & isInside : fits;
  }
  Type element = type.getElementTypeBitWidth() <= 8
                     ? getBitsType(type.getElementType())
                     : type.getElementType();
  Value address = memory.pointer;
  for (Value elements :
       {getOffset(builder, memory, base), getOffset(builder, memory, distance)})
    address = LLVM::GEPOp::create(builder, address.getType(), element, address,
                                  elements);
  return vector =
             loadIf(isInside, VectorType::get(width, element), address, thread);
}

Registers Window::load(int64_t width) {
  std::map<std::vector<int64_t>, size_t> numbers;
  std::vector<Chunk> chunks;
  for (int64_t number : llvm::seq(layout.countRegisters())) {
    Place place = locate(number);
    int64_t lane = llvm::mod(place.back().constant, width);
    place.back().constant -= lane;
    auto [entry, isNew] = numbers.emplace(getKey(place, width), chunks.size());
    if (isNew)
      chunks.push_back({place, {}});
    chunks[entry->second].elements.emplace_back(number, lane);
  }

  Registers registers(layout.countRegisters());
  for (Chunk &chunk : chunks) {
    auto lanes = llvm::make_second_range(chunk.elements);
    int64_t low = *llvm::min_element(lanes), high = *llvm::max_element(lanes);
    int64_t length = 1;
    while (low / length != high / length)
      length *= 2;
    low -= low % length;
    chunk.start.back().constant += low;
    Value vector = loadVector(chunk.start, length);
    Registers elements;
    for (int64_t lane : llvm::seq(length)) {
      Value element = vector::ExtractOp::create(thread.builder, vector, lane);
      elements.push_back(
          type.getElementTypeBitWidth() <= 8
              ? fromBits(thread.builder, element, type.getElementType())
              : element);
    }
    for (auto [number, lane] : chunk.elements)
      registers[number] = elements[lane - low];
  }
  return registers;
}

LogicalResult tile::lowerAsWindow(tile::LoadOp load, int64_t leastWidth,
                                  Thread &thread) {
  if (!isa<ShapedType>(load.getType()) || load.getSubscripts().empty() ||
      load->getParentOfType<RolesOp>())
    return failure();
  Window window(load, thread);
  if (!window.overlaps() || window.findWidth() < leastWidth)
    return failure();
  thread.set(load, window.load(window.findWidth()));
  return success();
}
