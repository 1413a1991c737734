// Starts the leaderboard page.
import { boardCharts } from "page/board-charts.js";
import { boardTable } from "page/board-table.js";
import { byId, el, embeddedData, emptyNote, fill } from "page/dom.js";
import { findingList, leftOutList } from "page/health.js";
import { startTheme } from "page/theme.js";

/**
 * @param {Board} board
 * @param {string} ranks how they come about
 */
function boardSection(board, ranks) {
  const key = board.paper
    ? "Figures as published in the paper, which gives no intervals. They were not measured with this tool."
    : `Small figures are 95% intervals. ${ranks}`;
  return el("section", { class: "panel", "data-paper": board.paper },
    el("h2", "", board.title, board.paper && [" ", el("span", "tag", "From the paper")]),
    el("p", "caption", board.note ?? key),
    board.rows.map((row) => findingList(row.health, row.title)),
    board.rows.length > 0 ? boardTable(board) : emptyNote("This board has no runs."),
    board.note && el("p", "footnote", key),
    boardCharts(board));
}

function startLeaderboard() {
  /** @type {{boards: Board[], left_out: LeftOut[], ranks: string}} */
  const { boards, left_out, ranks } = embeddedData();
  startTheme();
  // Only `view` serves the page at this path; a saved copy has no index to go back to.
  byId("runs-link").hidden = location.protocol === "file:" || location.pathname !== "/leaderboard";
  fill(byId("boards"), leftOutList(left_out), boards.length > 0 ? boards.map((board) => boardSection(board, ranks)) : emptyNote("There are no runs to rank."));
}

startLeaderboard();
