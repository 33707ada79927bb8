// The URL's fragment holds the view, the filters and the search, so any of them can be sent on.
const readState = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function hrefOf(state) {
  return `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;
}

const hrefWith = (changes) => hrefOf({ ...readState(), ...changes });

// Each change is a step that Back undoes, except the keystrokes of one search.
function changeState(changes, isKeystroke = false) {
  history[isKeystroke ? "replaceState" : "pushState"](null, "", hrefWith(changes));
  dispatchEvent(new Event("hashchange"));
}

// The theme is the reader's choice and not part of a link. Some browsers refuse a file any storage.
function rememberedTheme(theme) {
  try {
    if (theme) localStorage.setItem("cost-pipeline-theme", theme);
    return localStorage.getItem("cost-pipeline-theme");
  } catch {
    return theme;
  }
}
