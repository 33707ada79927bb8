// The Copy button. Where the browser refuses the clipboard, the text is selected instead.
async function copyEdit({ target }) {
  if (!target.matches("button.copy")) return;
  const text = target.previousElementSibling;
  try {
    await navigator.clipboard.writeText(text.textContent);
    target.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(text);
    target.textContent = "Selected";
  }
  setTimeout(() => (target.textContent = "Copy"), 2000);
}
