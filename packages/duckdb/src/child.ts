/** The program of the engine's child processes. A bundled application makes it a second entry: see `childProgram`. */
import { serve } from "./internal/driver/child.js"

serve()
