// The URL's fragment is the page's only state, so any view can be bookmarked or sent.
const readState = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function hrefWith(changes) {
  const entries = Object.entries({ ...readState(), ...changes }).filter(([, value]) => value);
  return `#${new URLSearchParams(entries)}`;
}

function changeState(changes) {
  history.replaceState(null, "", hrefWith(changes));
  dispatchEvent(new Event("hashchange"));
}
