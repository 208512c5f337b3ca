// A small window whose subscripts are clamped, mirrored or wrapped is a gather
// as long as it is a reduction. Written out, its reads are plain or shared.

#ifndef KGEN_LIFT_RECOVERY_WINDOWS_H
#define KGEN_LIFT_RECOVERY_WINDOWS_H

#include "../Algebra/Builders.h"

namespace kgen::lift {

Term unrollWindows(const Term &term);

} // namespace kgen::lift

#endif // KGEN_LIFT_RECOVERY_WINDOWS_H
