#pragma once

#include <functional>
#include <string_view>

// The part of timeline.h that needs no LibTorch, whose inline functions ASan would slow down.
namespace trainer::simulator {

/// Ends an operator that has run. `again` repeats it on the same addresses, with the same numbers.
void note_operator(std::string_view name, std::function<void()> again);

/// The same for one of our kernels, by its type's mangled name.
void note_launch(std::string_view type, std::function<void()> again);

}  // namespace trainer::simulator
