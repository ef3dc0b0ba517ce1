#pragma once

// Defined by the build.
namespace trainer::test {

extern const char* const kExecutable;
extern const char* const kFaultsLibrary;
/// Empty in a build without video.
extern const char* const kFfmpeg;
extern const char* const kSourceRoot;

/// What this build has the libraries for.
extern const bool kReadsHeic;
extern const bool kReadsParquet;

}  // namespace trainer::test
