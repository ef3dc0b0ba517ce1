#pragma once

// Defined by the build.
namespace trainer::test {

extern const char* const kExecutable;
extern const char* const kFaultsLibrary;
/// Empty in a build without video.
extern const char* const kFfmpeg;
extern const char* const kSourceRoot;

}  // namespace trainer::test
