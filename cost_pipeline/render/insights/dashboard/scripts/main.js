// Shows the view that the URL names.
const DRAWN = { overview: showOverview, explore: showExplore, nodes: showNodes, teams: showTeams };
const FILTERED = ["explore", "nodes"];
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
let theme = rememberedTheme();

function showView(state) {
  const view = byId(`view-${state.view}`) ? state.view : "overview";
  for (const tab of document.querySelectorAll("nav a")) {
    const to = tab.dataset.view;
    byId(`view-${to}`).hidden = to !== view;
    tab.ariaCurrent = to === view ? "page" : null;
    // Filters pass only between the views that show them.
    const kept = FILTERED.includes(view) && FILTERED.includes(to) ? FILTERS : [];
    tab.href = hrefOf({ view: to, ...Object.fromEntries(kept.map((name) => [name, state[name]])) });
  }
  byId("filters").hidden = !FILTERED.includes(view);
  return view;
}

function showTheme() {
  const isDark = theme ? theme === "dark" : systemIsDark.matches;
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  byId("theme").textContent = isDark ? "Light theme" : "Dark theme";
}

// Drawing can remove or hide the link that was followed. The keyboard then goes on from what it opened.
function keepFocus(was, view, hasOpenedPage) {
  const title = byId(`view-${view}`).querySelector("h2[tabindex]");
  if (hasOpenedPage && title?.offsetParent && was !== byId("search")) {
    title.focus();
  } else if (was !== document.body && !(was.isConnected && was.offsetParent)) {
    byId(`view-${view}`).focus({ preventScroll: true });
  }
}

// On a phone each row of these tables becomes a block, whose cells then need their column's name.
function labelStackedCells() {
  for (const table of document.querySelectorAll("table.stack")) {
    const [header, ...rows] = table.rows;
    for (const cell of rows.flatMap((row) => [...row.cells])) cell.dataset.label = header.cells[cell.cellIndex].textContent;
  }
}

async function start() {
  showTheme();
  showView(readState());
  labelStackedCells();
  const data = await unpack(byId("packed").textContent);
  let [shown, width] = [readState(), innerWidth];
  const show = () => {
    const [state, focused] = [readState(), document.activeElement];
    const view = showView(state);
    showTheme();
    if (FILTERED.includes(view)) showFilters(data, state);
    DRAWN[view]?.(data, state);
    if (state.view !== shown.view) scrollTo(0, 0);
    const page = view === "teams" ? "team" : "node";
    keepFocus(focused, view, Boolean(state[page]) && (state[page] !== shown[page] || state.view !== shown.view));
    [shown, width] = [state, innerWidth];
  };
  buildFilters(data);
  buildExplore(data);
  buildNodes();
  byId("theme").onclick = () => {
    theme = rememberedTheme(document.documentElement.dataset.theme === "dark" ? "light" : "dark");
    show();
  };
  addEventListener("hashchange", show);
  addEventListener("resize", () => innerWidth === width || show());
  addEventListener("click", copyEdit);
  systemIsDark.addEventListener("change", show);
  show();
  document.body.dataset.ready = "true";
}

start();
