"""The client in a browser, under Pyodide. `tw.connect` comes from here, there."""
