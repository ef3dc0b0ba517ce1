#include "dataset/sources/foreign_files.h"

#include <map>

#include "core/text.h"
#include "dataset/sources/walk.h"

namespace trainer {

std::optional<ForeignKind> foreign_kind_of(std::string_view path) {
  static const auto kinds = [] {
    using enum ForeignKind::Content;
    constexpr std::string_view kConvert = "must be converted to PNG, TIFF or JPEG first";
    constexpr std::string_view kUnfold = "must be saved as pictures and a CSV file of labels first";
    std::map<std::string_view, ForeignKind> by_extension;
    for (const auto& [extensions, kind] :
         std::initializer_list<std::pair<const char*, ForeignKind>>{
             {".dcm .dicom .ima", {"DICOM files", kConvert, kPicture}},
             {".nii .nrrd .mha .mhd", {"medical volumes", kConvert, kPicture}},
             {".cr2 .cr3 .nef .arw .dng .raf .orf .rw2", {"raw photos", kConvert, kPicture}},
             {".jp2 .j2k", {"JPEG 2000 files", kConvert, kPicture}},
             {".svs .ndpi .mrxs .czi .nd2 .lif", {"microscopes' files", kConvert, kPicture}},
             {".fits .exr .psd .svg", {"pictures of other formats", kConvert, kPicture}},
             {".mat", {"MATLAB files", kUnfold, kLabels}},
             {".xls .xlsb .ods .numbers",
              {"spreadsheets", "must be saved as .xlsx or CSV first", kLabels}},
             {".npy .npz", {"NumPy arrays", kUnfold, kAnything}},
             {".h5 .hdf5", {"HDF5 files", kUnfold, kAnything}},
             {".pkl .pickle", {"pickles", kUnfold, kAnything}},
             {".idx1-ubyte .idx3-ubyte", {"IDX files", kUnfold, kAnything}},
             {".tfrecord .tfrecords .tfrec .rec .mdb", {"files of records", kUnfold, kAnything}},
             {".arrow .feather", {"Arrow files", "must be saved as Parquet first", kAnything}},
             {".7z .rar .gz .tgz .xz .bz2 .zst",
              {"compressed files", "must be unpacked first", kAnything}}}) {
      for (const std::string_view extension : split(extensions, ' '))
        by_extension[extension] = kind;
    }
    return by_extension;
  }();
  if (path.ends_with(".nii.gz") || path.ends_with("-ubyte.gz")) path.remove_suffix(3);
  const auto found = kinds.find(path.ends_with("-ubyte") ? ".idx3-ubyte" : extension_of(path));
  return found == kinds.end() ? std::nullopt : std::optional(found->second);
}

bool is_foreign_photo(std::string_view path) {
  const std::optional<ForeignKind> kind = foreign_kind_of(path);
  return kind && kind->content == ForeignKind::Content::kPicture;
}

}  // namespace trainer
