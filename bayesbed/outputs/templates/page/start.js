for (const part of all(".scripted")) part.hidden = false;
collectRows();
setUpLevels();
setUpRows();
showRows();
if (one("#beds")) setUpBeds();
if (one("#right")) setUpHindsight();
