#include "cli/html.h"

#include "net/printable.h"

namespace snp::cli {
namespace {

constexpr const char* head = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --page: #fff; --ink: #1d2430; --faint: #5b6575; --lane: #f1f3f6; --rule: #d5dae1;
  --phase: #4673c4; --good: #23875a; --busy: #e39a1c; --idle: #aab3c0; --closed: #9577c9; --bad: #c93c37 }
@media (prefers-color-scheme: dark) {
  :root { --page: #14181f; --ink: #e4e8ee; --faint: #9ba5b4; --lane: #1e242e; --rule: #38414f;
    --phase: #6b96e6; --good: #43b27f; --idle: #5f6a7a; --bad: #f2736d } }
body { margin: 0 auto; padding: 24px; max-width: 1100px; background: var(--page); color: var(--ink);
  font: 14px/1.45 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { font-size: 24px; margin: 0 } h2 { font-size: 17px; margin: 24px 0 4px } h3 { font-size: 14px; margin: 4px 0 }
p { margin: 4px 0; white-space: pre-line } .faint, .axis, .figure { color: var(--faint) }
.good { color: var(--good) } .bad { color: var(--bad) }
.row { display: grid; grid-template-columns: 30% 1fr 7.5em; gap: 12px; align-items: center; margin: 2px 0;
  font-size: 13px }
.figure { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
svg { display: block; width: 100%; height: 16px; background: var(--lane) } svg.tall { height: 28px }
svg.axis { background: none; overflow: visible } text { fill: currentColor; font-size: 11px }
line { stroke: var(--rule) } rect { fill: var(--paint) }
.area { fill: var(--paint); opacity: .2 }
.steps { fill: none; stroke: var(--paint); stroke-width: 2; vector-effect: non-scaling-stroke }
.phase { --paint: var(--phase) } .serving { --paint: var(--good) } .emptying { --paint: var(--busy) }
.empty { --paint: var(--idle) } .closed { --paint: var(--closed) } .unready { --paint: var(--bad) }
.key { display: inline-block; margin-right: 16px }
.key::before { content: ""; display: inline-block; width: 10px; height: 10px; margin-right: 5px;
  background: var(--paint) }
.columns { display: grid; grid-template-columns: repeat(auto-fit, minmax(240px, 1fr)); gap: 8px 32px }
table { width: 100%; border-collapse: collapse; font-size: 13px }
td { border-top: 1px solid var(--rule); padding: 3px 0; vertical-align: top } td.figure { padding-left: 12px }
.log th { text-align: left } .log td, .log th { padding-right: 12px }
</style>
)";

}  // namespace

std::string escapeHtml(const std::string& text) {
  std::string escaped;
  for (const char character : printable(text)) {
    switch (character) {
      case '&':
        escaped += "&amp;";
        break;
      case '<':
        escaped += "&lt;";
        break;
      case '>':
        escaped += "&gt;";
        break;
      case '"':
        escaped += "&quot;";
        break;
      case '\'':
        escaped += "&#39;";
        break;
      default:
        escaped += character;
    }
  }
  return escaped;
}

std::string htmlPage(const std::string& title, const std::string& body) {
  return head + ("<title>" + escapeHtml(title)) + "</title>\n<body>\n" + body + "</body>\n</html>\n";
}

}  // namespace snp::cli
