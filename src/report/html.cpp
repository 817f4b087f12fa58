#include "report/html.hpp"

#include <algorithm>
#include <cmath>

#include "kinema/core/require.hpp"
#include "kinema/report/report.hpp"

namespace kinema::report {
namespace {

constexpr std::string_view page_head = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body{font:16px/1.5 system-ui,sans-serif;color:#1c2430;background:#fff;max-width:1200px;
  margin:0 auto;padding:8px 16px 32px}
h1,h2,h3,p,figcaption{overflow-wrap:anywhere}
h2{border-bottom:1px solid #d8dde4;margin-top:1.6em}
p{max-width:48em}
.figures{display:grid;grid-template-columns:repeat(auto-fill,minmax(270px,1fr));gap:12px}
figure{margin:0;min-width:0;break-inside:avoid}
figcaption{font-size:14px;font-weight:600}
svg{display:block;width:100%;max-width:460px}
svg text{font-size:24px;fill:#566070}
path{fill:none;stroke-width:2;stroke-linejoin:round}
.grid{stroke:#e4e8ed}
.band{fill:#1f6fc5;fill-opacity:.16}
.demonstration{stroke:#5d6672;stroke-opacity:.55}
.mistake{stroke:#d1342b;stroke-width:3}
.sample{stroke:#189a72;stroke-opacity:.7}
.before{stroke:#1c2430;stroke-width:3;stroke-dasharray:10 8}
.route{stroke:#8a4fbf;stroke-width:4}
.mean{stroke:#1f6fc5;stroke-width:5}
.obstacle{fill:#d1342b;fill-opacity:.25}
.limit{stroke:#d1342b;stroke-width:3;stroke-dasharray:16 8}
.event{stroke:#8a4fbf;stroke-width:2;stroke-dasharray:3 6}
.via{fill:#ee7d11;stroke:#fff;stroke-width:3}
.lanes{display:grid;grid-template-columns:fit-content(25%) minmax(0,1fr);gap:3px 10px;
  align-items:center;font-size:14px;overflow-wrap:anywhere;margin-bottom:1em}
.lanes svg{max-width:none;height:20px;background:#f3f5f8}
.lanes .signal{height:56px;background:none}
.signal path{stroke:#5d6672;stroke-width:1;vector-effect:non-scaling-stroke}
.labelled path{fill:#1f6fc5}
.unlabelled path{fill:#9aa3af}
.ticks{display:flex;justify-content:space-between;color:#566070}
.scroll{overflow-x:auto}
table{border-collapse:collapse;font-size:14px}
th,td{text-align:left;padding:3px 16px 3px 0;border-bottom:1px solid #e4e8ed}
table:not(.heat) td{overflow-wrap:anywhere;min-width:4em}
.heat th,.heat td{border:1px solid #fff;padding:4px 6px;text-align:center}
.heat th{font-weight:400;white-space:nowrap;max-width:10em;overflow:hidden;text-overflow:ellipsis}
.heat th[scope=row]{text-align:right;position:sticky;left:0;background:#fff}
.heat th[scope=col]{vertical-align:bottom}
.heat span{writing-mode:vertical-rl;rotate:180deg;max-height:10em;overflow:hidden;
  text-overflow:ellipsis}
.dense th,.dense td{font-size:11px;line-height:13px;padding:0 1px}
</style>
)";

}  // namespace

std::string escape_html(std::string_view text) {
  constexpr std::string_view special = "&<>\"'";
  std::string result;
  for (const char byte : text) {
    result +=
        special.contains(byte) ? format_text("&#{};", static_cast<int>(byte)) : std::string{byte};
  }
  return result;
}

std::string format_count(Index count, std::string_view noun) {
  return format_text("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::vector<std::string> make_source_names(std::vector<std::string> sources, Index count,
                                           std::string_view noun) {
  require(sources.empty() || std::ssize(sources) == count, "there are {} motions but {} sources",
          count, sources.size());
  std::string prefix = sources.empty() ? "" : sources[0];
  for (const std::string& source : sources) {
    prefix.erase(std::ranges::mismatch(prefix, source).in1, prefix.end());
  }
  for (std::string& source : sources) {
    source.erase(0, prefix.rfind('/') + 1);  // Without a slash, npos + 1 is 0.
  }
  for (Index index = std::ssize(sources); index < count; ++index) {
    sources.push_back(format_text("{} {}", noun, index));
  }
  return sources;
}

Page::Page(std::string_view title)
    : text_(format_text("{}<title>{}</title>\n</head>\n<body>\n", page_head, escape_html(title))) {
  add_heading(title, 1);
}

void Page::add_heading(std::string_view text, int level) {
  text_ += format_text("<h{0}>{1}</h{0}>\n", level, escape_html(text));
}

void Page::add_paragraph(std::string_view text) {
  text_ += format_text("<p>{}</p>\n", escape_html(text));
}

void Page::add_table(const TableRow& header, std::span<const TableRow> rows) {
  const auto add_row = [&](const TableRow& row, std::string_view tag) {
    text_ += "<tr>";
    for (const std::string& cell : row) {
      text_ += format_text("<{0}>{1}</{0}>", tag, escape_html(cell));
    }
    text_ += "</tr>\n";
  };
  text_ += R"(<div class="scroll"><table>)";
  add_row(header, "th");
  for (const TableRow& row : rows) {
    add_row(row, "td");
  }
  text_ += "</table></div>\n";
}

void Page::add_heat_map(std::span<const std::string> rows, std::span<const std::string> columns,
                        const Matrix& shades, std::span<const TableRow> texts) {
  text_ += format_text(R"(<div class="scroll"><table class="heat{}"><tr><td></td>)",
                       texts.empty() ? " dense" : "");
  const bool is_rotated =
      texts.empty() ||
      std::ranges::any_of(columns, [](const std::string& name) { return name.size() > 4; });
  for (const std::string& name : columns) {
    text_ += format_text(R"(<th scope="col" title="{0}"><{1}>{0}</{1}></th>)", escape_html(name),
                         is_rotated ? "span" : "div");
  }
  text_ += "</tr>\n";
  for (Index row = 0; row < shades.rows(); ++row) {
    text_ += format_text(R"(<tr><th scope="row" title="{0}">{0}</th>)", escape_html(rows[row]));
    for (Index column = 0; column < shades.cols(); ++column) {
      const double shade = shades(row, column);
      const std::string style = shade == 0 ? ""
                                           : format_text(R"( style="background:#{}{:02x}")",
                                                         shade > 0 ? "3d8be0" : "e8604f",
                                                         std::lround(230 * std::abs(shade)));
      text_ +=
          format_text("<td{}>{}</td>", style, texts.empty() ? "" : escape_html(texts[row][column]));
    }
    text_ += "</tr>\n";
  }
  text_ += "</table></div>\n";
}

void Page::add_figures(std::string_view markup) {
  text_ += format_text("<div class=\"figures\">\n{}</div>\n", markup);
}

void Page::add_lanes(std::string_view markup) {
  text_ += format_text("<div class=\"lanes\">\n{}</div>\n", markup);
}

}  // namespace kinema::report

bool kinema::is_html_report(std::string_view prefix) {
  // The head as far as the first style rule's font, which other pages do not share.
  return prefix.starts_with(
      report::page_head.substr(0, report::page_head.find(';', report::page_head.find("<style>"))));
}
