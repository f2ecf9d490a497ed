# Takes the place of a cloud's parts, which an earlier provider may have left here.
