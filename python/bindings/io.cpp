#include <algorithm>

#include "conversions.hpp"
#include "kinema/core/require.hpp"
#include "kinema/io/read.hpp"
#include "kinema/io/sampling.hpp"
#include "kinema/io/table_file.hpp"

namespace kinema::python {
namespace {

using SourcesArgument = Argument<"list[str | list[typing.Any]]">;

// A view of a sequence of objects with contiguous buffers, which it keeps alive.
class MessageView {
 public:
  explicit MessageView(nb::handle fields) {
    for (const nb::handle field : fields) {
      Py_buffer& buffer = *buffers_.emplace_back(new Py_buffer{});
      if (PyObject_GetBuffer(field.ptr(), &buffer, PyBUF_RECORDS_RO) != 0) {
        nb::raise_python_error();
      }
      require(PyBuffer_IsContiguous(&buffer, 'C') != 0, "a message's field is not contiguous");
      fields_.emplace_back(static_cast<const char*>(buffer.buf), buffer.len);
    }
  }

  [[nodiscard]] Message get_fields() const { return fields_; }

 private:
  struct ReleaseBuffer {
    void operator()(Py_buffer* buffer) const {
      PyBuffer_Release(buffer);
      delete buffer;
    }
  };

  std::vector<std::unique_ptr<Py_buffer, ReleaseBuffer>> buffers_;
  std::vector<std::string_view> fields_;
};

// Paths and frames' messages as the readers' sources.
class SourceList {
 public:
  explicit SourceList(SourcesArgument sources) {
    for (const nb::handle source : sources) {
      sources_.push_back(nb::isinstance<nb::list>(source)
                             ? Source(parse_frame(messages_.emplace_back(source).get_fields()))
                             : Source(nb::cast<std::filesystem::path>(source)));
    }
  }

  [[nodiscard]] std::span<const Source> get_all() const { return sources_; }
  [[nodiscard]] const Source& get_single() const { return sources_.at(0); }

 private:
  std::vector<Source> sources_;
  std::vector<MessageView> messages_;
};

void decode_in_process(Message request, const std::function<void(Message)>& on_reply) {
  const nb::gil_scoped_acquire acquired;
  const nb::object replies =
      nb::module_::import_("kinema._formats").attr("decode")(to_tuple(request, to_text));
  for (const nb::handle reply : replies) {
    const MessageView view(reply);
    without_gil([&] { on_reply(view.get_fields()); });
  }
}

// The readers give all their motions the same names.
auto from_trajectories(std::vector<Trajectory> trajectories) {
  const auto names = to_texts(trajectories[0].names);
  return to_list(std::move(trajectories), [&](Trajectory motion) {
    return pack_tuple(to_numpy(std::move(motion.times)), to_numpy(std::move(motion.values)), names,
                      motion.is_timed);
  });
}

std::vector<Recording> inspect_source(SourcesArgument source, const ReadOptions& options) {
  const SourceList sources(source);
  return without_gil([&] { return inspect(sources.get_single(), options); });
}

LabelledRecordings read_labelled_source(SourcesArgument source, const ReadOptions& options) {
  const SourceList sources(source);
  return without_gil([&] { return read_labelled(sources.get_single(), options); });
}

// The fields of `kinema.Recording`.
Object<"dict[str, typing.Any]"> from_recording(Recording recording) {
  const Sampling sampling = measure_sampling(recording.trajectory);
  nb::dict fields;
  fields["trajectory"] = from_trajectory(std::move(recording.trajectory));
  fields["source"] = to_text(recording.source_name);
  fields["format"] = to_text(recording.format);
  fields["time_source"] = to_text(recording.time_source);
  fields["columns"] = to_list(recording.columns, [](const ColumnReport& column) {
    return pack_tuple(to_text(column.name), column.role, column.missing);
  });
  fields["label"] = recording.label ? nb::object(to_text(*recording.label)) : nb::none();
  fields["target"] = recording.target;
  fields["rate"] = sampling.rate;
  fields["repeated_times"] = sampling.repeated_times;
  fields["missing_values"] = sampling.missing_values;
  fields["gaps"] =
      to_list(sampling.gaps, [](const Gap& gap) { return pack_tuple(gap.time, gap.duration); });
  return nb::object(std::move(fields));
}

// The caller keeps `callback` alive while it uses the result.
std::function<void(std::string_view)> to_message_callback(std::optional<nb::handle> callback) {
  if (!callback) {
    return {};
  }
  return [callback](std::string_view message) {
    const nb::gil_scoped_acquire acquired;
    (*callback)(to_text(message));
  };
}

void construct_read_options(ReadOptions* memory, TextsArgument columns, OptionalText time,
                            std::optional<double> rate, OptionalText id, OptionalText label,
                            OptionalText pivot, OptionalText encoding, OptionalText topic,
                            std::optional<nb::handle> on_note,
                            std::optional<nb::handle> on_warning) {
  new (memory) ReadOptions{.columns = from_texts(columns),
                           .time = time.transform(from_text),
                           .rate = rate,
                           .id = id.transform(from_text),
                           .label = label.transform(from_text),
                           .pivot = pivot.transform(from_text),
                           .encoding = encoding.transform(from_text),
                           .on_note = to_message_callback(on_note),
                           .on_warning = to_message_callback(on_warning),
                           .topic = topic.transform(from_text),
                           .decoder = decode_in_process};
}

}  // namespace

void bind_io(nb::module_& module) {
  nb::class_<ReadOptions>(module, "ReadOptions").def("__init__", construct_read_options);
  module.def("read", [](SourcesArgument source, const ReadOptions& options) {
    const SourceList sources(source);
    return from_trajectory(without_gil([&] { return read(sources.get_single(), options); }));
  });
  module.def("read_demonstrations", [](SourcesArgument list, const ReadOptions& options) {
    const SourceList sources(list);
    return from_trajectories(
        without_gil([&] { return read_demonstrations(sources.get_all(), options); }));
  });
  module.def("read_labelled", [](SourcesArgument source, const ReadOptions& options) {
    LabelledRecordings data = read_labelled_source(source, options);
    return pack_tuple(from_trajectories(std::move(data.series)), to_texts(data.labels),
                      data.targets);
  });
  module.def("read_values", [](SourcesArgument source, ReadOptions options) {
    options.needs_seconds = false;
    LabelledRecordings data = read_labelled_source(source, options);
    if (std::ranges::any_of(data.series, &Trajectory::is_timed) && options.on_warning) {
      options.on_warning(
          "read_labelled drops the series' times, so a model trained on them ignores duration and "
          "sample rate; read_labelled_trajectories keeps them");
    }
    const auto to_values = [](Trajectory motion) { return to_numpy(std::move(motion.values)); };
    return pack_tuple(to_list(std::move(data.series), to_values), to_texts(data.labels),
                      data.targets);
  });
  module.def("read_motions", [](SourcesArgument source, const ReadOptions& options) {
    return to_list(inspect_source(source, options), [](Recording recording) {
      return from_trajectory(std::move(recording.trajectory));
    });
  });
  module.def("inspect", [](SourcesArgument source, const ReadOptions& options) {
    return to_list(inspect_source(source, options), from_recording);
  });
  module.def("save_trajectory", [](MotionArgument motion, const FilePath& path, bool overwrite) {
    const Trajectory trajectory = to_trajectory(motion, "the trajectory");
    without_gil([&] { save(trajectory, path, overwrite); });
  });
}

}  // namespace kinema::python
