#include "conversions.hpp"
#include "kinema/io/any_model.hpp"
#include "kinema/io/files.hpp"
#include "kinema/report/report.hpp"

namespace kinema::python {
namespace {

template <typename Model>
void bind_writers(nb::module_& module) {
  module.def("pack", [](const Model& model) {
    const std::string bytes = without_gil([&] { return pack(model); });
    return nb::bytes(bytes.data(), bytes.size());
  });
  module.def("save", [](const Model& model, const FilePath& path, bool overwrite) {
    without_gil([&] { save(model, path, overwrite); });
  });
}

template <typename... Models>
void bind_writers(nb::module_& module, std::type_identity<std::variant<Models...>> /*kinds*/) {
  (bind_writers<Models>(module), ...);
}

template <typename Model>
void bind_html_report(nb::module_& module) {
  module.def("report",
             [](const Model& model, MotionsArgument motions, TextsArgument labels, nb::handle title,
                const SegmentationOptions& segmentation, std::optional<bool> trim,
                std::optional<bool> align, std::optional<bool> remove_glitches,
                std::optional<bool> timeline, const std::optional<LimitsArgument>& limits) {
               const LabelledSet data{to_trajectories(motions, "motion"), from_texts(labels)};
               const ReportOptions options{.title = from_text(title),
                                           .trim = trim,
                                           .align = align,
                                           .remove_glitches = remove_glitches,
                                           .timeline = timeline,
                                           .segmentation = segmentation,
                                           .limits = limits ? to_limits(*limits) : Limits()};
               const std::string page = without_gil([&] {
                 if constexpr (std::derived_from<Model, ProMP> || std::is_same_v<Model, DMP>) {
                   return html_report(model, data.series, options);
                 } else {
                   return html_report(model, data, options);
                 }
               });
               return nb::bytes(page.data(), page.size());
             });
}

}  // namespace

void bind_model_files(nb::module_& module) {
  bind_writers(module, std::type_identity<AnyModel>());
  module.def("unpack", [](const nb::bytes& packed) {
    const std::string_view bytes(packed.c_str(), packed.size());
    return without_gil([&] { return unpack(bytes, "the pickled model"); });
  });
  module.def("load", [](const FilePath& path) {
    return without_gil([&] { return load<AnyModel>(path); });
  });

  bind_html_report<ProMPMixture>(module);
  bind_html_report<ProMP>(module);
  bind_html_report<DMP>(module);
  bind_html_report<Classifier>(module);
  bind_html_report<SkillLibrary>(module);
  module.def("write_page", [](const FilePath& path, const nb::bytes& page, bool overwrite) {
    write_file(path, {page.c_str(), page.size()}, {"report", is_html_report, overwrite});
  });
}

}  // namespace kinema::python
