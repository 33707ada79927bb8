// Shows the view that the URL names.
const DRAWN = { overview: showOverview, explore: showExplore, nodes: showNodes };
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

function showView(state) {
  const view = byId(`view-${state.view}`) ? state.view : "overview";
  for (const tab of document.querySelectorAll("nav a")) {
    byId(`view-${tab.dataset.view}`).hidden = tab.dataset.view !== view;
    if (tab.dataset.view === view) tab.setAttribute("aria-current", "page");
    else tab.removeAttribute("aria-current");
    tab.href = hrefWith({ view: tab.dataset.view });
  }
  byId("filters").hidden = view !== "explore" && view !== "nodes";
  return view;
}

function showTheme(state) {
  const isDark = state.theme ? state.theme === "dark" : systemIsDark.matches;
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  byId("theme").textContent = isDark ? "Light theme" : "Dark theme";
  byId("theme").onclick = () => changeState({ theme: isDark ? "light" : "dark" });
}

// Links written into the page know nothing of the filters or the theme, so they add to the state.
function followLink(event) {
  const href = event.target.closest('.view a[href^="#view="]')?.getAttribute("href");
  if (!href || event.ctrlKey || event.metaKey || event.target.closest(".grid")) return;
  event.preventDefault();
  location.hash = hrefWith(Object.fromEntries(new URLSearchParams(href.slice(1))));
  scrollTo(0, 0);
}

async function start() {
  showTheme(readState());
  showView(readState());
  const data = await unpack(byId("packed").textContent);
  const show = () => {
    const state = readState();
    showTheme(state);
    showFilters(state);
    DRAWN[showView(state)]?.(data, state);
  };
  buildFilters(data);
  buildExplore(data);
  buildNodes();
  addEventListener("hashchange", show);
  addEventListener("click", followLink);
  systemIsDark.addEventListener("change", show);
  show();
  document.body.dataset.ready = "true";
}

start();
