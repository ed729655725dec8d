"""Where photos come from: folders, files, archives, lists, URLs and object stores."""
